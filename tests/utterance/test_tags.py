"""What a listener hears of tags."""

import numpy as np
import pytest

from tests.support.doors import audio_of, piece, send, socket, until_done
from tests.support.fakes import heard
from tests.support.hearing import hear
from tests.support.rig import echo_cluster


async def test_prosody_changes_the_volume_and_the_rate_of_its_words_only():
    words = "Mind the closing doors, please."
    async with echo_cluster() as rig:
        plain = (await hear(rig, words)).samples
        mixed = (await hear(rig, f'<prosody volume="50%">{words}</prosody>{words}')).samples
        slow = (await hear(rig, f'<prosody rate="50%">{words}</prosody>')).samples
    np.testing.assert_allclose(mixed, np.concatenate([plain / 2, plain]), atol=1e-4)
    assert len(slow) == pytest.approx(2 * len(plain), rel=0.1)


async def test_a_break_split_across_unbuffered_messages_is_a_pause():
    scripts = {"a": ['One <break time="0.', '5s"/>two.'], "b": ['One <break time="0.5s"/>', "two."]}
    audio = {}
    async with echo_cluster() as rig, socket(rig, "/tts/websocket") as ws:
        for name, (first, last) in scripts.items():
            await send(ws, piece(name, first, more=True, max_buffer_delay_ms=0))
            await send(ws, piece(name, last, max_buffer_delay_ms=0))
            audio[name] = audio_of(await until_done(ws), name)
    assert audio["a"] == audio["b"]
    assert bytes(8000) in audio["a"]
    assert heard(audio["a"]).replace("\0", " ").split() == ["One", "two."]
