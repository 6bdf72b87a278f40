"""The decoder against the makers' one pass, and against itself in batches and short of memory."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch

from serve_app.errors import RequestError, SetupError, Status
from serve_app.gpu_check.families import cosyvoice_decoder as random_weights
from serve_app.models.base import EngineOptions, Input, Standing, StreamSpec
from serve_app.models.cosyvoice.decoder import engine as engine_module
from serve_app.models.cosyvoice.decoder import flow as flow_module
from serve_app.models.cosyvoice.decoder.engine import FlowEngine
from serve_app.models.cosyvoice.decoder.pages import Pages
from serve_app.models.cosyvoice.decoder.shape import MAX_FRAMES, MUTE, SHAPES, num_lead_in_frames
from serve_app.models.cosyvoice.decoder.stream import FlowStream, Voice
from serve_app.models.runtime import products
from serve_app.models.runtime.flow.solver import cosine_times
from serve_app.models.runtime.weights import Weights
from tests.support.engines import drain, run, snr_db
from tests.support.recording import Recording

SPEC = StreamSpec("default", "auto")
SAME_DB = 80
each_version = pytest.mark.parametrize("version", [3, 2])


@cache
def tensors_of(version):
    return random_weights.flow_tensors(version, True), random_weights.vocoder_tensors(version, True)


def build(version, wrong=None, **options):
    """Its voice has one chunk and a lead-in."""
    files = [dict(tensors) for tensors in tensors_of(version)]
    for tensors in files:
        if wrong in tensors:
            tensors[wrong] = tensors[wrong].flip(0)
    flow, vocoder = (Weights(tensors, torch.device("cpu"), "float32", "") for tensors in files)
    voice = random_weights.random_reference(25 + num_lead_in_frames(version))
    return FlowEngine(version, flow, vocoder, EngineOptions(**{"max_streams": 4} | options), voice)


engine_of = cache(build)


def frames(count, seed=1):
    return np.random.default_rng(seed).integers(6561, size=count).astype("<u2")


def whole(values):
    return Input(frames=values.tobytes(), end=True)


@cache
def alone(version, count, seed=1):
    return run(engine_of(version), SPEC, [whole(frames(count, seed))])


def makers(version, count):
    outputs = np.load(Path(__file__).parent / "decoder_outputs" / f"version_{version}.npz")
    return outputs[f"frames_{count}"] / 32767


def together(engine, texts):
    """One more stream joins at each step, and the one with the least audio goes first."""
    waiting, pieces, live, num_rows = list(texts), {}, [], 0
    while waiting or live:
        if waiting:
            live.append(stream := engine.open(SPEC))
            stream.push(whole(waiting.pop(0)))
            pieces[stream] = []
        live.sort(key=lambda stream: sum(map(len, pieces[stream])))
        for stream, output in engine.step(dict.fromkeys(live, 100)).items():
            pieces[stream].append(output.data)
            num_rows += 1
            if output.finished:
                live.remove(stream)
                engine.close(stream)
    return [np.concatenate(own) for own in pieces.values()], num_rows


@each_version
@pytest.mark.parametrize("count", [3, 70])
def test_chunks_equal_the_makers_one_pass(version, count):
    np.testing.assert_allclose(alone(version, count), makers(version, count), atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("version", "wrong"),
    [
        (3, "decoder.estimator.transformer_blocks.1.attn.to_k.weight"),
        (3, "source_resblocks.1.convs1.2.parametrizations.weight.original1"),
        (2, "encoder.up_encoders.2.self_attn.linear_pos.weight"),
    ],
)
def test_one_wrong_layer_breaks_that(version, wrong):
    samples = run(build(version, wrong), SPEC, [whole(frames(3))])
    assert np.abs(samples - makers(version, 3)).max() > 1e-3


@pytest.mark.parametrize(("version", "num_to_start"), [(3, 13), (2, 19)])
def test_audio_comes_exactly_when_the_shape_says(version, num_to_start):
    engine, shape = engine_of(version), SHAPES[version]
    stream, pieces, came = engine.open(SPEC), [], {}
    for count, frame in enumerate(frames(70), 1):
        stream.push(Input(frames=frame.tobytes()))
        if new := drain(engine, stream, 100):
            pieces, came[count] = pieces + new, sum(map(len, new)) / 960
    stream.push(Input(end=True))
    pieces += drain(engine, stream, 4)
    assert shape.frames_to_start == num_to_start
    assert came == {num_to_start: shape.first_frames, num_to_start + 25: 25, num_to_start + 50: 25}
    assert max(map(len, pieces[3:])) == 4 * 960
    assert np.array_equal(np.concatenate(pieces), alone(version, 70))


@each_version
def test_the_vocoders_windows_equal_its_one_pass(version, monkeypatch):
    vocoder, stream = engine_of(version)._vocoder, FlowStream(version, "")
    mel = np.random.default_rng(0).standard_normal((150, 80), np.float32)
    pieces, cuts = [], [50 - 2 * num_lead_in_frames(version) + 50 * i for i in range(3)]

    def step(inputs):
        return vocoder.step(*(torch.tensor(row)[None] for row in inputs))[0].numpy()

    for index, piece in enumerate(np.split(mel, cuts)):
        stream.window.extend(piece)
        pieces.append(stream.window.take(step(stream.window.inputs()), is_last=index == 3))
    monkeypatch.setattr(vocoder, "later_stages_mels", 150)
    one_pass = step([mel, np.full(150, -1, np.float32), np.array(0), np.array(0.0)])[:, :-1]
    assert snr_db(np.concatenate(pieces), one_pass.ravel()) > 100


@each_version
def test_a_batch_of_streams_at_different_places_changes_no_audio(version):
    spoken, _ = together(engine_of(version), [frames(70), frames(3), frames(3)])
    for samples, count in zip(spoken, (70, 3, 3), strict=True):
        assert snr_db(samples, alone(version, count)) > SAME_DB


@pytest.mark.parametrize("count", [0, 9, 10, 11, 12, 13])
def test_a_segment_may_end_anywhere_near_a_chunks_edge(count):
    assert len(alone(3, count)) == count * 960


def test_mute_frames_and_the_lms_own_bits_are_not_heard():
    values = np.insert(frames(3) | np.uint16(0x2000), [0, 2, 2, 3], MUTE | 28)
    assert np.array_equal(run(engine_of(3), SPEC, [whole(values)]), alone(3, 3))


@pytest.mark.parametrize("values", [np.array([6561], "<u2"), frames(MAX_FRAMES + 1)])
def test_frames_that_it_cannot_decode_are_refused(values):
    with pytest.raises(RequestError):
        FlowStream(3, "").push(whole(values))


def test_streams_that_outgrow_the_cache_are_slowed_and_not_failed(monkeypatch):
    texts, engine = [frames(70), frames(70)], engine_of(3)
    monkeypatch.setattr(engine, "_pages", Pages(range(2, 7)))  # A voice, and one stream of the two.
    spoken, num_rows = together(engine, texts)
    assert num_rows > 1 + 2 * 4
    assert all(snr_db(samples, alone(3, 70)) > SAME_DB for samples in spoken)


def test_a_step_that_raises_loses_no_page_and_spoils_no_voice(monkeypatch):
    engine, expected = engine_of(3), alone(3, 3)
    monkeypatch.setattr(engine, "_pages", Pages(range(2, 4)))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(flow_module, "solve", lambda *_: 1 / 0)
        (stream := engine.open(SPEC)).push(whole(frames(3)))
        engine.step({stream: 25})
    engine.close(stream)
    assert np.array_equal(run(engine, SPEC, [whole(frames(3))]), expected)


def test_a_stream_with_non_finite_values_fails_alone():
    engine, (tokens, mel, speaker) = engine_of(3), random_weights.random_reference(15)
    bad, good = streams = [engine.open(SPEC) for _ in range(2)]
    bad.voice = Voice((tokens, mel, speaker * np.nan), 3)
    for stream in streams:
        stream.push(whole(frames(3)))
    results = engine.step(dict.fromkeys(streams, 25))
    for stream in streams:
        engine.close(stream)
    assert results[bad].status is Status.INTERNAL
    assert snr_db(results[good].data, alone(3, 3)) > SAME_DB
    after, _ = together(engine, [frames(3), frames(3)])  # On the pages that it left.
    assert all(snr_db(samples, alone(3, 3)) > SAME_DB for samples in after)


def holding(pages, clone, voice_chunks, num_chunks):
    """A stream that has come that far."""
    stream, reference = (
        FlowStream(3, clone),
        random_weights.random_reference(15 + 25 * voice_chunks),
    )
    pages.give_voice(stream, lambda: Voice(reference, 3))
    pages.add(stream)
    while len(stream.pages) < num_chunks:
        stream.next_holder.pages.append(pages.take(stream, (), None))
    stream.num_chunks = num_chunks
    return stream


def test_admission_counts_each_voice_once_and_each_stream_by_its_length():
    pages = Pages(range(60))
    assert pages.num_fitting == 5
    first, second = holding(pages, "a", 10, 1), holding(pages, "a", 10, 1)
    assert first.voice is second.voice and pages.num_fitting == 4
    long = holding(pages, "b", 4, 30)
    assert pages.num_fitting == 2
    for stream in (first, second, long):
        pages.remove(stream)
    assert pages.num_fitting == 5


def test_a_page_comes_from_whoever_would_miss_it_least():
    pages = Pages(range(7))
    gone, urgent = holding(pages, "gone", 1, 1), holding(pages, "urgent", 0, 1)
    pages.remove(gone)
    ahead, stalled, asking = (holding(pages, name, name != "c", 1) for name in "abc")
    standings = {urgent: (0.1, False), asking: (0.5, False), ahead: (3, False), stalled: (-1, True)}
    order = [holder.pages[0] for holder in (gone.voice, stalled, ahead, stalled.voice, ahead.voice)]
    taken = [pages.take(asking, (), lambda s: Standing(*standings[s])) for _ in range(6)]
    assert taken == [*order, None]


def test_a_cache_too_small_for_one_segment_is_refused():
    with pytest.raises(
        SetupError, match=r"at least \d+ MiB, and has 1: raise decoder.kv_cache_mib"
    ):
        build(3, kv_cache_mib=1)


@pytest.mark.parametrize(("given", "kept"), [(0, 15), (14, 15), (39, 15), (64, 40), (750, 265)])
def test_a_reference_keeps_its_end_and_stops_15_frames_into_a_chunk(given, kept):
    tokens, mel, _ = reference = random_weights.random_reference(given)
    voice, common = Voice(reference, 3), min(given, kept)
    assert (len(voice.tokens), len(voice.mel)) == (kept, 2 * kept)
    assert np.array_equal(voice.tokens[kept - common :], tokens[given - common :])
    assert np.array_equal(voice.mel[2 * (kept - common) :], mel[2 * (given - common) :])


@each_version
def test_recorded_and_padded_steps_equal_eager_ones(version, monkeypatch):
    def record_when_needed(step, inputs):
        padding = [tensor.clone() for tensor in inputs]
        recording = cache(lambda: Recording(step, padding))

        def replay():
            recording()
            for own, given in zip(padding, inputs, strict=True):
                own.copy_(given)
            return recording()()

        return replay

    def speak(engine):
        streams = [engine.open(SPEC) for _ in range(3)]
        for seed, stream in enumerate(streams):
            stream.push(Input(frames=frames(20, seed).tobytes()))
        return np.concatenate(
            [out.data for out in engine.step(dict.fromkeys(streams, 25)).values()]
        )

    monkeypatch.setattr(flow_module, "_TIMES", cosine_times(2))
    monkeypatch.setattr(products, "_can_pack", lambda weight: False)
    eager = speak(build(version))
    monkeypatch.setattr(engine_module, "default_capture", lambda device: record_when_needed)
    assert snr_db(speak(build(version)), eager) > SAME_DB
