import math

import numpy as np
import pytest
import torch

from serve_app.errors import RequestError
from serve_app.gpu_check.model import Model
from serve_app.models.base import EngineOptions, Input, StreamSpec
from serve_app.models.qwen3.codec.engine import CodecEngine
from serve_app.models.qwen3.codec.precision import EXACT, FASTER, fastest_faithful, fidelity_of
from tests.support.engines import run, snr_db
from tests.support.reference import run_reference

SPEC = StreamSpec("ryan", "en")
CODES = np.random.default_rng(0).integers(2048, size=(200, 16)).astype("<i2")  # Past the window.


def whole(codes):
    return Input(frames=codes.tobytes(), end=True)


@pytest.fixture(scope="module")
def expected(checkpoints):
    return run_reference(("decode", {"folder": checkpoints / "custom", "codes": CODES.tolist()}))[0]


@pytest.fixture
def engine(checkpoints):
    return CodecEngine.load(checkpoints / "custom", EngineOptions(max_streams=3))


@pytest.mark.parametrize("packet_frames", [1, 3, 8])
def test_any_packet_size_gives_the_makers_samples(engine, expected, packet_frames):
    samples = run(engine, SPEC, [whole(CODES)], packet_frames)
    np.testing.assert_allclose(samples, expected, atol=1e-4)


def test_one_wrong_code_is_far_outside_the_tolerance(engine, expected):
    for codebook in (0, 15):
        wrong = CODES[:12].copy()
        wrong[5, codebook] ^= 1
        assert np.abs(run(engine, SPEC, [whole(wrong)]) - expected[: 12 * 1920]).max() > 1e-2


def test_streams_of_different_ages_share_steps_and_reuse_slots(engine, expected):
    live, finished, largest_batch = {}, [], 0
    for turn in range(1000):
        if turn % 7 == 0 and len(live) < 3 and len(live) + len(finished) < 5:
            stream = engine.open(SPEC)
            stream.push(whole(CODES[:90]))
            live[stream] = []
        results = engine.step({s: 1 + (turn + s.slot) % 4 for s in live}) if live else {}
        largest_batch = max(largest_batch, len(results))
        for stream, output in results.items():
            live[stream].append(output.data)
            if output.finished:
                finished.append(np.concatenate(live.pop(stream)))
                engine.close(stream)
    assert (largest_batch, len(finished)) == (3, 5)
    for samples in finished:
        np.testing.assert_allclose(samples, expected[: 90 * 1920], atol=1e-4)


def test_a_non_finite_value_fails_only_its_stream(engine, expected):
    good, bad = engine.open(SPEC), engine.open(SPEC)
    for stream in (good, bad):
        stream.push(whole(CODES[:4]))
    engine.codec._layers[1]._tail._kept[bad.slot] = float("inf")
    results = engine.step({bad: 4, good: 4})
    assert isinstance(results[bad], RequestError)
    np.testing.assert_allclose(results[good].data, expected[: 4 * 1920], atol=1e-4)
    engine.close(bad)  # The next stream gets its slot.
    np.testing.assert_allclose(run(engine, SPEC, [whole(CODES[:4])]), results[good].data, atol=1e-4)


def test_bfloat16_stays_close(checkpoints, expected):
    engine = CodecEngine.load(checkpoints / "custom", EngineOptions(dtype="bfloat16"))
    assert 20 < snr_db(run(engine, SPEC, [whole(CODES[:16])]), expected[: 16 * 1920]) < 80


def test_a_step_is_cut_to_its_frames_and_serves_the_most_urgent(engine):
    streams = [engine.open(SPEC) for _ in range(3)]
    for stream in streams:
        stream.push(whole(CODES[:16]))
    engine.max_step_frames = 9
    assert list(engine.step(dict.fromkeys(streams, 4))) == streams[:2]
    engine.max_step_frames = 3
    assert [output.num_frames for output in engine.step(dict.fromkeys(streams, 8)).values()] == [2]


@pytest.mark.parametrize(
    ("fidelities", "chosen"),
    [((44, 60), "bfloat16"), ((39, 55), "tf32"), ((math.nan, 55), "tf32"), ((20, 39), "float32")],
)
def test_auto_takes_the_fastest_precision_that_stays_above_40_db(fidelities, chosen):
    assert fastest_faithful(dict(zip(FASTER, fidelities, strict=True)).get).name == chosen


def test_a_precisions_fidelity_is_measured_against_float32():
    model = Model("tiny")
    fidelity_db = fidelity_of(model.codec_config, model.codec_weights(torch.device("cpu"), "auto"))
    assert 20 < fidelity_db(FASTER[0]) < 50
    assert fidelity_db(EXACT) > 100
