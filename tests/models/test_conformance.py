"""What every family must do, behind the real router. A new one adds a line to `WRITERS`."""

import asyncio
import threading
from dataclasses import replace

import pytest

from firstword import FirstwordError
from firstword.v1 import speech_pb2 as pb
from serve_app.api.requests import apply_request
from serve_app.config import STAGES
from serve_app.models.base import Engine, EngineOptions, Feed, Input, LeadIn, StreamSpec, TextMode
from serve_app.models.registry import locate
from serve_app.stages.scheduler import scheduler_for
from serve_app.stages.warm_up import tune
from serve_app.text.chunks import Chunk
from serve_app.utterance import lead_in
from tests.support import fakes
from tests.support.engines import run, snr_db
from tests.support.fakes import until
from tests.support.families.all import WRITERS
from tests.support.hearing import Heard, hear, resumed_after
from tests.support.rig import UNHURRIED, family_cluster, piper_engines

TEXT, OTHER = "The first few words come, and the rest follow.", "Another one speaks meanwhile."
SAME_DB = 60  # Rounding differs with a step's size.
UNMARKED = {"watermark": {"enabled": False}}  # The mark depends on where packets end.
each_stage = pytest.mark.parametrize("stage", STAGES)


@pytest.fixture(scope="module", params=["piper", "qwen3", *WRITERS, "whole text", "inexact chunks"])
def family(request, tmp_path_factory):
    """A card, and an engine for each stage."""
    match request.param:
        case "piper":
            return piper_engines()
        case "qwen3":
            return load(request.getfixturevalue("checkpoints") / "brief")
        case name if name in WRITERS:
            return load(WRITERS[name](tmp_path_factory.mktemp(name)))
        case "whole text":
            card = replace(fakes.CARD, text_mode=TextMode(Feed.WHOLE))
            return card, {"lm": fakes.WholeTextLm(), "decoder": fakes.EchoDecoder()}
        case "inexact chunks":
            card = replace(fakes.CARD, decoder=fakes.BlurredDecoder.SHAPE)
            return card, {"lm": fakes.EchoLm(), "decoder": fakes.BlurredDecoder()}


def load(source):
    module, path = locate(str(source))
    options = EngineOptions(max_streams=4, backbone="torch")
    engines = module.load_lm(path, options), module.load_decoder(path, options)
    return module.read_card(path), dict(zip(STAGES, engines, strict=True))


class Watched(Engine):
    """A family's engine, with a record of its streams and a place to put a fault."""

    standing_of = property(fset=lambda self, own: setattr(self._engine, "standing_of", own))

    def __init__(self, engine):
        self._engine, self.live, self.largest_batch = engine, {}, 0
        self.max_streams, self.max_batch = engine.max_streams, engine.max_batch
        self.makes_one_frame, self.opened = engine.makes_one_frame, []
        self.before_step = lambda batch: None

    def open(self, spec):
        self.live[stream := self._engine.open(spec)] = spec
        self.opened.append(spec)
        return stream

    def step(self, batch):
        self.before_step(batch)
        self.largest_batch = max(self.largest_batch, len(batch))
        return self._engine.step(batch)

    def close(self, stream):
        del self.live[stream]
        self._engine.close(stream)


def serve(family, **settings):
    card, engines = family
    watched = {stage: Watched(engine) for stage, engine in engines.items()}
    return family_cluster(card, watched, **UNHURRIED | UNMARKED | settings)


def engine_of(rig, stage):
    return rig.of(stage, rig.cards[0].id)[0].engine


async def say(rig, text=TEXT, seed=1):
    return await hear(rig, text, seed=seed, text_arrival="whole")


@pytest.fixture(scope="module")
def undisturbed(family):
    async def speak():
        async with serve(family) as rig:
            return (await say(rig)).samples

    return asyncio.run(speak())


@pytest.fixture(scope="module")
def frames(family):
    """All that the LM makes of the text."""
    card, engines = family
    engines["lm"].standing_of = Engine.standing_of
    return run(engines["lm"], spec_for(card), [Input([Chunk(TEXT, "", True)], end=True)]).tobytes()


def spec_for(card, **fields):
    return StreamSpec(*next(iter(card.voices.items())), seed=1, **fields)


@each_stage
def test_it_warms_up_and_its_cost_is_learnt(family, stage):
    card, engines = family
    engine, text = Watched(engines[stage]), [Chunk(TEXT, "", True)]
    engine.standing_of = Engine.standing_of
    costs = tune(engine, card, scheduler_for(stage, card.decoder), text, EngineOptions())
    assert costs.cost.step_s > 0 and not engine.live


def test_the_card_tells_the_truth_about_the_decoder(family, frames):
    card, shape, decoder = family[0], family[0].decoder, family[1]["decoder"]
    stream, spec, whole = decoder.open(spec_for(card)), spec_for(card), [Input((), frames, True)]
    stream.push(Input(frames=frames[: shape.frames_to_start * card.frame_bytes]))
    assert stream.is_ready
    decoder.close(stream)
    one_pass, chunked = run(decoder, spec, whole), run(decoder, spec, whole, shape.hop_frames)
    assert len(one_pass) == card.count_audible(frames) * card.samples_per_frame
    assert (snr_db(chunked, one_pass) > SAME_DB) == shape.is_exact


@pytest.mark.parametrize("packet_ms", [100, 1000])
async def test_packet_size_does_not_change_the_audio(family, undisturbed, packet_ms):
    async with serve(family, packets={"fixed_ms": packet_ms}) as rig:
        assert snr_db((await say(rig)).samples, undisturbed) > SAME_DB


async def hear_live(rig, pieces):
    """The end comes after the LM has text, which a model may speak differently from whole text."""
    async with rig.client() as client, client.stream(seed=1, text_arrival="live") as speech:
        for piece in pieces:
            speech.send(piece)
        if rig.cards[0].text_mode.feed is Feed.WHOLE_IF_THERE:
            await until(lambda: engine_of(rig, "lm").live, 600)
        speech.finalize()
        return Heard([event async for event in speech.events()])


async def test_text_that_comes_word_by_word_is_spoken(family):
    async with serve(family) as rig:
        whole = await hear_live(rig, [TEXT])
        words = [f"{word} " for word in TEXT.split()]
        words[-1] = words[-1].strip()
        pieces = await hear_live(rig, words)
    assert snr_db(pieces.samples, whole.samples) > SAME_DB


async def test_a_batch_does_not_change_the_audio(family, undisturbed):
    async with serve(family) as rig:
        lm, all_there = engine_of(rig, "lm"), threading.Event()
        lm.before_step = lambda batch: all_there.wait()
        calls = asyncio.gather(say(rig), say(rig, OTHER, 2), say(rig, OTHER * 2, 3))
        await until(lambda: sum(bool(u.journal.segment) for u in rig.router.utterances) == 3, 600)
        await asyncio.sleep(0.1)  # Their text is on the link.
        all_there.set()
        assert snr_db((await calls)[0].samples, undisturbed) > SAME_DB
        assert lm.largest_batch > 1 or lm.max_batch == 1


@each_stage
async def test_a_resumed_stream_equals_an_uninterrupted_one(family, undisturbed, stage):
    async with serve(family, packets={"fixed_ms": 200}) as rig:
        steps = iter(range(10_000))

        def fail_midway(batch):
            if next(steps) == (3 if stage == "lm" else 1):  # Some decoders take few steps.
                raise RuntimeError("a fault")

        engine_of(rig, stage).before_step = fail_midway
        heard = await say(rig)
    assert heard.events[-1].done.failovers == 1
    assert snr_db(heard.samples, undisturbed) > SAME_DB


@pytest.mark.parametrize("text_arrival", [pb.TEXT_ARRIVAL_WHOLE, pb.TEXT_ARRIVAL_LIVE])
async def test_a_checkpoint_brings_another_router_to_the_same_samples(family, text_arrival):
    sent = [pb.StreamRequest(text=TEXT), pb.StreamRequest(finalize={})]
    async with serve(family, packets={"fixed_ms": 200}) as rig:
        options = pb.Options(seed=1, text_arrival=text_arrival, checkpoints=True)
        utterance = await rig.router.open(options)
        for request in sent:
            apply_request(request, utterance)
        whole = Heard([event async for event in utterance.events()])
        for count in (2, len(whole.events) * 2 // 3, len(whole.events) - 2):
            ours = await resumed_after(rig.router, whole.events[:count], sent)
            assert snr_db(ours.samples, whole.samples) > SAME_DB


def test_the_card_tells_the_truth_about_a_lead_in(family, frames):
    card, lm = family[0], family[1]["lm"]
    lm.standing_of = Engine.standing_of

    def opening(**fields):
        stream = lm.open(spec_for(card, **fields))
        stream.push(Input([Chunk(OTHER, "", True)], end=True))
        outputs = [lm.step({stream: 1})[stream].data.tobytes() for _ in range(2)]
        lm.close(stream)
        return outputs

    takes_it = opening(lead_in=LeadIn(f"{TEXT} ", frames)) != opening()
    assert takes_it == bool(card.text_mode.lead_in_s)
    assert card.lm_reads_frames or not takes_it
    assert card.decoder.is_exact or not card.decoder.lead_in_frames


@pytest.mark.parametrize("family", ["qwen3", "cosyvoice3"], indirect=True)
async def test_a_segment_continues_the_one_before_whatever_fails(family, monkeypatch):
    monkeypatch.setattr(lead_in, "is_plausible", lambda *_: True)  # Random weights never are.
    sent = [pb.StreamRequest(text="Hi "), pb.StreamRequest(flush={})]
    sent += [pb.StreamRequest(text="Come in"), pb.StreamRequest(finalize={})]

    async def speak():
        options = pb.Options(seed=1, text_arrival=pb.TEXT_ARRIVAL_WHOLE, checkpoints=True)
        utterance = await rig.router.open(options)
        for request in sent:
            apply_request(request, utterance)
        return Heard([event async for event in utterance.events()])

    def fail_once_in_the_second_segment(engine, step):
        steps = iter(range(10_000))

        def before_step(batch):
            if any(engine.live[stream].segment for stream in batch) and next(steps) == step:
                raise RuntimeError("a fault")

        engine.before_step = before_step

    async with serve(family, packets={"fixed_ms": 200}) as rig:
        whole = await speak()
        resumed = await resumed_after(rig.router, whole.events[:-3], sent)
        fail_once_in_the_second_segment(lm := engine_of(rig, "lm"), 3)
        fail_once_in_the_second_segment(engine_of(rig, "decoder"), 1)
        failed_over = await speak()
    assert [bool(spec.lead_in) for spec in lm.opened] == [False, True, True, False, True, True]
    assert failed_over.events[-1].done.failovers == 2
    assert snr_db(failed_over.samples, whole.samples) > SAME_DB
    assert snr_db(resumed.samples, whole.samples) > SAME_DB


async def test_a_cancel_frees_all_and_leaves_nothing_for_the_next_to_hear(family, undisturbed):
    async with (
        serve(family, stream={"window_s": 1, "timeout_s": 1000}) as rig,
        rig.client() as client,
    ):
        engines = [engine_of(rig, stage) for stage in STAGES]
        room = [engine._engine.num_fitting for engine in engines]
        for seed in range(5):  # More than Qwen3-TTS has slots here.
            async with client.speak(OTHER * 3, seed=seed) as speech:
                await anext(aiter(speech))
            await until(lambda: not any(engine.live for engine in engines), 600)
        assert [engine._engine.num_fitting for engine in engines] == room
        assert snr_db((await say(rig)).samples, undisturbed) > SAME_DB


@each_stage
async def test_a_stream_that_breaks_every_step_it_is_in_fails_alone(family, undisturbed, stage):
    async with serve(family) as rig:
        engine = engine_of(rig, stage)

        def fail_with_the_unlucky(batch):
            if any(engine.live[stream].seed == 13 for stream in batch):
                raise RuntimeError("a fault")

        engine.before_step = fail_with_the_unlucky
        good, bad = await asyncio.gather(say(rig), say(rig, OTHER, 13), return_exceptions=True)
        assert isinstance(bad, FirstwordError) and bad.code.name == "INTERNAL"
        assert snr_db(good.samples, undisturbed) > SAME_DB
        await until(lambda: not engine.live, 600)
