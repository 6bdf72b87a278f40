import numpy as np
import pytest

from firstword import FirstwordError
from serve_app.config import Settings
from serve_app.errors import SetupError
from serve_app.routing.phrases import PhrasePack
from serve_app.routing.router import Router
from tests.support.fakes import CARD, heard, until
from tests.support.rig import NEVER_IDLE, echo_cluster

SPARE = {"voices": {"understudy": "en-US"}, "languages": ("en-US",)}
TO_SPARE = {"spare": SPARE, "fallback": {"model": "spare"}, "text": NEVER_IDLE}
PCM = np.arange(-6000, 6000, dtype="<i2").tobytes()


@pytest.fixture
def pack(tmp_path):
    PhrasePack("recorded", 8000, {"One moment, please.": PCM}).save(tmp_path)
    return tmp_path


async def take_down(rig):
    await rig.kill(rig.of("lm")[0])
    await until(lambda: not rig.router.can_serve_all)
    assert rig.router.is_ready  # Or a load balancer would keep callers from the fallback.


@pytest.mark.parametrize("trouble", ["down", "full"])
async def test_the_fallback_model_answers_only_where_allowed_and_says_so(trouble):
    async with echo_cluster(1, **TO_SPARE) as rig, rig.client() as client:
        usual = client.stream(allow_fallback=True)
        usual.send("Holding on ")
        await anext(aiter(usual))
        assert not usual.started.fallback
        if trouble == "down":
            await take_down(rig)
        speech = client.speak("Hello.", voice="plain", allow_fallback=True)
        assert heard(await speech.read()) == "Hello."
        started = speech.started
        assert (started.fallback, started.model, started.voice) == (True, "spare", "understudy")
        for options in ({}, {"allow_fallback": True, "language": "de"}):
            with pytest.raises(FirstwordError, match="model echo"):
                await client.speak("Hallo.", **options).read()


async def test_the_voice_does_not_change_in_mid_utterance():
    async with echo_cluster(failover={"wait_s": 0.1}, **TO_SPARE) as rig, rig.client() as client:
        speech = client.stream(allow_fallback=True)
        speech.send("Begun here ")
        await anext(aiter(speech))
        await take_down(rig)
        with pytest.raises(FirstwordError, match="UNAVAILABLE"):
            await speech.read()
        assert not rig.of("lm", "spare")[0].engine.opened


@pytest.mark.parametrize("text", ["one  moment, PLEASE.", ["One mo", "ment, please."]])
async def test_a_phrase_pack_answers_with_that_very_phrase(pack, text):
    async with echo_cluster(fallback={"phrases": pack}) as rig, rig.client() as client:
        await take_down(rig)
        speech = client.speak(text, allow_fallback=True)
        assert await speech.read() == PCM
        started = speech.started
        assert (started.fallback, started.model, started.voice) == (True, "phrase-pack", "recorded")
        assert speech.done.audio_ms == pytest.approx(1500)
        unfinished = client.stream(allow_fallback=True)
        unfinished.send("One moment, please.")
        others = [client.speak(text), client.speak("Two moments.", allow_fallback=True)]
        for refused in [unfinished, *others]:
            with pytest.raises(FirstwordError, match="UNAVAILABLE"):
                await refused.read()


def test_a_bad_fallback_is_reported_at_start(pack):
    with pytest.raises(SetupError, match="not served; nearest: echo"):
        Router(Settings(fallback={"model": "ecko"}), [CARD])
    (pack / "0000.wav").write_bytes((pack / "0000.wav").read_bytes()[:500])
    with pytest.raises(SetupError, match=r"0000\.wav is damaged: it is cut short"):
        Router(Settings(fallback={"phrases": pack}), [CARD])


async def test_text_that_only_the_fallback_cannot_read_is_not_called_a_mistake():
    async with echo_cluster(card={"scripts": ("Han",)}, **TO_SPARE) as rig, rig.client() as client:
        await take_down(rig)
        with pytest.raises(FirstwordError, match="UNAVAILABLE.*spare cannot read"):
            await client.speak("你好", allow_fallback=True).read()


async def test_the_fallback_answers_for_a_last_replica_that_has_just_frozen():
    async with echo_cluster(spare={}, fallback={"model": "spare"}) as rig, rig.client() as client:
        frozen = rig.of("lm")[0]
        frozen.freeze()
        frozen.server._apply_to_seat = lambda link, command: True
        speech = client.speak("Hi.", allow_fallback=True)
        assert (heard(await speech.read()), speech.started.model) == ("Hi.", "spare")
