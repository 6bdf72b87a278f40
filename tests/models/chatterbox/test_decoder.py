"""The decoder's windows: their schedule, their seams, and their steps as a GPU records them."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from serve_app.errors import Status
from serve_app.gpu_check.families.chatterbox import (
    SHAPES,
    decoder_shapes,
    random_tensors,
    random_voice,
)
from serve_app.models.base import EngineOptions, Input, StreamSpec
from serve_app.models.chatterbox.config import SAMPLES_PER_FRAME, SILENCE
from serve_app.models.chatterbox.decoder.engine import DecoderEngine
from serve_app.models.chatterbox.decoder.synthesis import Flow
from serve_app.models.chatterbox.decoder.windows import WindowDecoder
from serve_app.models.runtime import graphs, products
from serve_app.models.runtime.weights import Weights
from tests.support.engines import drain, run, snr_db
from tests.support.families.chatterbox_passes import CPU, OnePass, as_frames
from tests.support.recording import Recording

SPEC, VOICE = StreamSpec("default", "en", seed=1), random_voice()[1].trimmed()
TOKENS = np.random.default_rng(0).integers(6561, size=100).tolist()
TENSORS = random_tensors(decoder_shapes(SHAPES["chatterbox-tiny"]))


def weights(tensors=TENSORS, dtype="float32"):
    return Weights(tensors, CPU, dtype, "random")


def engine_of(*given):
    return DecoderEngine(weights(*given), VOICE, EngineOptions(max_streams=3))


def whole(tokens):
    return [Input(frames=as_frames(tokens), end=True)]


@pytest.fixture(scope="module")
def engine():
    return engine_of()


@pytest.mark.parametrize(
    ("num_frames", "chunks"),
    [(0, [0]), (1, [1]), (10, [10]), (11, [10, 1]), (38, [10, 25, 3]), (100, [10, 25, 50, 15])],
)
def test_every_frame_is_decoded_on_the_schedule(engine, num_frames, chunks):
    stream = engine.open(SPEC)
    stream.push(*whole(TOKENS[:num_frames]))
    assert [len(piece) / SAMPLES_PER_FRAME for piece in drain(engine, stream, 50)] == chunks


@pytest.mark.parametrize("num_frames", [41, 45])
def test_the_samples_do_not_depend_on_how_the_frames_arrive(engine, num_frames):
    tokens = TOKENS[:num_frames]
    one_by_one = [*(Input(frames=as_frames([token])) for token in tokens), Input(end=True)]
    assert np.array_equal(run(engine, SPEC, one_by_one), run(engine, SPEC, whole(tokens)))


def test_the_noise_depends_on_the_seed_and_the_segment(engine):
    first, *others = (
        run(engine, replace(SPEC, **change), whole(TOKENS[:10]))
        for change in ({}, {"seed": 2}, {"segment": 1})
    )
    assert all(snr_db(other, first) < 20 for other in others)


def test_windows_join_without_a_trace_where_their_mels_agree(engine, monkeypatch):
    """So the noise, the phase and the margins are continuous, and only the flow is inexact."""

    def local(self, voices, tokens, noise):
        return noise[:, voices.mel.shape[1] :] + tokens.repeat_interleave(2, 1)[:, :, None].cos()

    monkeypatch.setattr(Flow, "__call__", local)
    ours = run(engine, SPEC, whole(TOKENS))
    one_pass = OnePass(weights())(SPEC, VOICE, TOKENS + [SILENCE] * 10)[: len(ours)]
    assert np.abs(ours - one_pass).max() < 1e-3


def test_windows_that_disagree_are_faded_into_each_other(monkeypatch):
    levels, voiced = iter([0.0, 1.0]), []
    monkeypatch.setattr(
        Flow, "__call__", lambda *given: given[3][:, len(VOICE.mel) :] * 0 + next(levels)
    )
    voice = WindowDecoder._voice
    monkeypatch.setattr(WindowDecoder, "_voice", lambda *a: voiced.append(a[3]) or voice(*a))
    run(engine_of(), SPEC, whole(TOKENS[:35]))
    rise = voiced[1][0, :, 0]
    assert (rise[0], rise[-1]) == (0, 1) and 0 <= rise.diff().min() <= rise.diff().max() < 0.25


def test_a_stream_that_is_not_finite_fails_alone_and_leaves_its_slot_sound(engine):
    table = TENSORS["flow.input_embedding.weight"].index_fill(0, torch.tensor([2]), torch.nan)
    broken = engine_of(TENSORS | {"flow.input_embedding.weight": table})
    bad, good = broken.open(SPEC), broken.open(SPEC)
    bad.push(*whole([2] * 10))
    good.push(*whole(TOKENS[:10]))
    results = broken.step({bad: 10, good: 10})
    assert results[bad].status is Status.INTERNAL
    assert snr_db(results[good].data, run(engine, SPEC, whole(TOKENS[:10]))) > 60
    broken.close(bad)
    assert np.isfinite(run(broken, SPEC, whole(TOKENS[:20]))).all()


def test_it_runs_in_bfloat16():
    samples = run(engine_of(TENSORS, "bfloat16"), SPEC, whole(TOKENS[:11]))
    assert samples.dtype == np.float32 and 0.01 < samples.std() < 0.5


def test_recorded_and_padded_steps_equal_eager_ones(monkeypatch):
    def chunks(capture):
        decoder = WindowDecoder(weights(), 1)
        first, later = (decoder.bucketed(is_first, 10, 2, capture) for is_first in (True, False))
        decoder.start(0, VOICE, SPEC.rng())
        steps = (first, 0, 16), (later, 0, 26), (later, 10, 36)
        return torch.cat(
            [step(torch.tensor([[0, a, *TOKENS[a:b]]])).clone() for step, a, b in steps]
        )

    eager = chunks(None)
    monkeypatch.setattr(products, "_can_pack", lambda weight: False)
    monkeypatch.setattr(graphs, "batch_buckets", lambda most: [most])
    torch.testing.assert_close(chunks(Recording), eager, atol=1e-3, rtol=0)
