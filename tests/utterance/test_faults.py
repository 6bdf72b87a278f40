"""A bug that one utterance meets ends that utterance, and leaves nothing behind."""

import asyncio
from unittest.mock import Mock

import pytest

from firstword import FirstwordError
from firstword.v1 import speech_pb2 as pb
from serve_app.access.keys import Key, digest
from serve_app.errors import invalid
from serve_app.text.chunker import Chunker
from serve_app.utterance.messages import PacketMade
from serve_app.utterance.model_source import ModelSegment
from serve_app.utterance.utterance import Utterance
from tests.support.fakes import heard
from tests.support.rig import NEVER_IDLE, echo_cluster


async def test_a_bug_in_handling_a_replicas_output_costs_no_other_utterance_its_link(monkeypatch):
    on_samples = ModelSegment._on_samples

    def fail_for_one(segment, *args):
        if segment._request.spec.seed == 13:
            raise KeyError("a bug")
        on_samples(segment, *args)

    monkeypatch.setattr(ModelSegment, "_on_samples", fail_for_one)
    async with echo_cluster(text=NEVER_IDLE) as rig, rig.client() as client, asyncio.timeout(10):
        bystander = client.stream()
        bystander.send("Before and ")
        first = await anext(aiter(bystander))
        with pytest.raises(FirstwordError, match="INTERNAL.*KeyError"):
            await client.speak("Unlucky.", seed=13).read()
        bystander.send("after.")
        bystander.finalize()
        assert heard(first + await bystander.read()) == "Before and after."
        assert bystander.done.failovers == 0
        await rig.until_idle()


async def test_a_link_that_meets_a_bug_of_its_own_comes_back():
    async with echo_cluster() as rig, rig.client() as client:
        (link,) = rig.router.pool.links("echo", "lm")

        def fail_once(output):
            del link._dispatch
            raise KeyError("a bug")

        link._dispatch = fail_once
        speech = client.speak("Fine.")
        assert (heard(await speech.read()), speech.done.failovers) == ("Fine.", 1)
        assert heard(await client.speak("Fine.").read()) == "Fine."


async def test_an_utterance_that_cannot_be_made_gives_back_all_that_it_took(monkeypatch):
    key = Key(name="one", sha256=digest("one"), max_streams=1)
    async with echo_cluster() as rig:
        with monkeypatch.context() as patch, pytest.raises(MemoryError):
            patch.setattr(Utterance, "__init__", Mock(side_effect=MemoryError))
            await rig.router.open(pb.Options(), key)
        await rig.until_idle()
        assert rig.router.releases.health["echo"].num_utterances == 0
        (await rig.router.open(pb.Options(), key)).close()


async def test_a_bug_under_a_timer_fails_the_utterance_at_once(monkeypatch):
    async with echo_cluster(text={"idle_ms": 10}) as rig, rig.client() as client:
        monkeypatch.setattr(Chunker, "flush", Mock(side_effect=KeyError))
        speech = client.stream()
        speech.send("Held")
        with pytest.raises(FirstwordError, match="INTERNAL.*KeyError"):
            await asyncio.wait_for(speech.read(), 10)
        await rig.until_idle()


async def test_nothing_that_comes_after_its_end_starts_a_timer(monkeypatch):
    async with echo_cluster() as rig:
        utterance = await rig.router.open(pb.Options())
        utterance.fail(invalid("a mistake"))
        with monkeypatch.context() as patch:
            patch.setattr(asyncio.get_running_loop(), "call_later", start_timer := Mock())
            utterance.push_text("Some more words ")
            utterance.limit_idle_time(1)
            utterance.report_playback(0)
            utterance.flush()
        assert not start_timer.called


async def test_a_cancel_loses_no_packet_that_has_been_counted():
    async with echo_cluster() as rig:
        utterance = await rig.router.open(pb.Options())
        utterance._observers = [
            *utterance._observers,
            lambda news: isinstance(news, PacketMade) and utterance.cancel(),
        ]
        utterance.push_text("Many words, one after another. " * 5)
        _, *packets, done = [event async for event in utterance.events()]
    assert [event.audio.sequence for event in packets] == list(range(len(packets)))
    assert done.done.audio_ms == pytest.approx(sum(e.audio.duration_ms for e in packets))
