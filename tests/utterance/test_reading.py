"""What a listener hears of a text, under stalls and a request's own options."""

import asyncio
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from firstword import FirstwordError
from firstword.v1 import speech_pb2 as pb
from load_tests.drills.virtual import VirtualStage, run_virtually
from serve_app.config import STAGES, Settings
from serve_app.routing.router import Router
from tests.support.doors import audio_of, http, piece, send, socket, until_done
from tests.support.fakes import CARD, heard
from tests.support.hearing import hear
from tests.support.rig import echo_cluster

MULTILINGUAL = {"languages": ("en", "zh", "auto"), "voices": {"vivian": "zh"}}


def stalled(script, stall_s, is_finalized=True, **settings):
    """Each packet's time and text, with that stall at each bar."""

    async def run():
        config = Settings(quality={"share": 0}, **settings)
        router, packets = Router(config, [replace(CARD, scripts=())]), []
        await router.pool.update(VirtualStage(stage, config).replica for stage in STAGES)
        await asyncio.sleep(1)
        started = time.monotonic()

        async def listen():
            async for event in utterance.events():
                packets.append((time.monotonic() - started, heard(event.audio.data)))

        with closing(await router.open(pb.Options())) as utterance:
            listening = asyncio.create_task(listen())
            for number, part in enumerate(script.split("|")):
                await asyncio.sleep(stall_s * bool(number))
                utterance.push_text(part)
            if is_finalized:
                utterance.finalize()
            await asyncio.wait([listening], timeout=20)
        return packets

    return run_virtually(run())


def said(packets, until_s=np.inf):
    return "".join(text for at, text in packets if at < until_s).split()


@pytest.mark.parametrize(
    "text",
    [
        "Give 1.|25 ml now.",
        "It is £2,|400 in all.",
        "Please don|'t go.",
        "Come at 9:|45 today.",
        "It is -|8 degrees.",
        "-|8 degrees it is.",
        "That is $5 |million.",
        "Ask Dr.| Lee.",
        "Ask Dr. |Lee.",
        "It is due Jan. |5 at noon.",
        "See No.| 5 first.",
        "Stop if x !|= 4 now.",
        "See www.|example.com today.",
        "Take 0|.|5| mg.",
    ],
)
def test_a_stall_in_a_token_does_not_change_it(text):
    assert said(stalled(text, 1.2)) == said(stalled(text, 0))


def test_a_longer_idle_time_holds_a_token_as_long():
    text = "Give 1.|25 ml now."
    assert said(stalled(text, 4, text={"idle_ms": 5000})) == said(stalled(text, 0))


@pytest.mark.parametrize("text", ["It is -|8 degrees.", "It is $|8 now."])
def test_a_sign_waits_for_its_number_however_long(text):
    assert said(stalled(text, 10)) == said(stalled(text, 0))


@pytest.mark.parametrize(
    ("text", "at_once", "later"),
    [
        ("Your order is 58.", "Your order is", "fifty eight."),
        ("Let me check", "Let me", "check"),
        ("Let me check.", "Let me check.", ""),
        ("**All done!**", "All done!", ""),
    ],
)
def test_what_is_complete_is_spoken_at_the_idle_time_and_the_rest_soon_after(text, at_once, later):
    packets = stalled(text, 0, is_finalized=False)
    assert said(packets, 1.9) == at_once.split()
    assert said(packets) == f"{at_once} {later}".split()
    assert not later or min(at for at, text in packets if at > 1.9) < 2.2


@pytest.mark.parametrize(
    ("card", "language", "text", "expected"),
    [
        (MULTILINGUAL, "", "Your 3 books cost $25.", "Your three books cost twenty five dollars."),
        (MULTILINGUAL, "", "25", "25"),
        (MULTILINGUAL, "en", "25", "twenty five"),
        ({}, "", "05/06/2028", "May"),
        ({}, "en-GB", "05/06/2028", "June"),
        ({}, "en_gb", "05/06/2028", "June"),
    ],
)
async def test_numbers_follow_the_request_and_then_the_text(card, language, text, expected):
    async with echo_cluster(card=card) as rig:
        assert expected in heard((await hear(rig, text, language=language)).data)


async def test_a_request_brings_its_own_lexicon_volume_and_no_normalising_through_each_door():
    text, own = "Use SQL on nginx 2 times.", {"lexicon": {"SQL": "squirrel"}, "normalize": False}
    async with echo_cluster(text={"lexicon": {"SQL": "sequel", "nginx": "engine x"}}) as rig:
        loud = await hear(rig, text, **own)
        assert heard(loud.data) == "Use squirrel on engine x 2 times."
        assert heard((await hear(rig, text)).data) == "Use sequel on engine x two times."
        soft = await hear(rig, text, volume=0.5, **own)
        np.testing.assert_allclose(soft.samples, loud.samples / 2, atol=1e-4)

        async with socket(rig, "/tts/websocket") as ws:
            await send(ws, piece("a", text, generation_config={"volume": 0.5}, **own))
            assert audio_of(await until_done(ws), "a") == soft.data
        async with http(rig) as client:
            body = {"input": text, "response_format": "pcm", "volume": 0.5, "language": "de"} | own
            answer = await client.post("/v1/audio/speech", json=body)
        assert answer.content == (await hear(rig, text, volume=0.5, sample_rate=24000, **own)).data
        assert rig.lm.opened[-2].spec.language == "de"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"volume": 0}, "volume must be"),
        ({"volume": float("nan")}, "volume must be"),
        ({"lexicon": {str(n): "x" for n in range(101)}}, "100 entries"),
        ({"lexicon": {str(n): "x" * 60 for n in range(90)}}, "4000 characters"),
        ({"lexicon": {"a": " "}}, "printable"),
        ({"lexicon": {"a": "\ue000"}}, "printable"),
    ],
)
async def test_bad_options_are_refused_with_their_cause(options, cause):
    async with echo_cluster() as rig:
        with pytest.raises(FirstwordError, match=f"INVALID_ARGUMENT.*{cause}"):
            await hear(rig, "Hi.", **options)
