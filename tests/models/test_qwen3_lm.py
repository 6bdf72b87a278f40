"""The LM engine on each backbone, with real vLLM in this process."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from firstword.v1 import stages_pb2 as pb
from serve_app.errors import RequestError
from serve_app.models.base import EngineOptions, Input, StreamSpec
from serve_app.models.qwen3 import family
from serve_app.stages.load import CostModel
from serve_app.stages.runner import StageRunner
from serve_app.stages.scheduler import SCHEDULERS
from serve_app.stages.wire import describe
from serve_app.text.chunks import Chunk
from tests.support.engines import drain, run
from tests.support.reference import checkpoint_job, run_reference

SPEC = StreamSpec("ryan", "en", seed=12)  # With this seed the model soon ends by itself.
WHOLE = Input([Chunk("Good morning to you.")], end=True)


@pytest.fixture(scope="module", params=["torch", "vllm"])
def engine(request, checkpoints):
    """Its KV cache holds little more than one longest segment."""
    options = EngineOptions(max_streams=16, backbone=request.param, kv_cache_mib=1.25)
    return family.load_lm(checkpoints / "custom", options)


def test_sampling_follows_the_seed_whatever_the_batch(engine):
    specs = [replace(SPEC, seed=seed) for seed in (5, 7, 12)]
    alone = [run(engine, spec, [WHOLE]) for spec in specs]
    streams = [engine.open(spec) for spec in specs]
    frames = {stream: [] for stream in streams}
    for stream in streams:
        stream.push(WHOLE)
    live, late = streams[:2], streams[2:]
    while live:
        for stream, output in engine.step(dict.fromkeys(live, 1)).items():
            frames[stream].append(output.data)
            if output.finished:
                live.remove(stream)
                engine.close(stream)
        live, late = late + live, []
    for stream, expected in zip(streams, alone, strict=True):
        np.testing.assert_array_equal(np.concatenate(frames[stream]), expected)
    assert not np.array_equal(alone[0][:2], alone[1][:2])


def test_a_late_stream_pauses_and_keeps_its_blocks_while_others_go_on(engine):
    first, rest = Input([Chunk("One two three ")]), Input([Chunk("four.")], end=True)
    expected, all_blocks = run(engine, SPEC, [first, rest]), engine.backbone.num_free_blocks
    stream = engine.open(SPEC)
    stream.push(first)
    frames = drain(engine, stream, 1)
    assert len(frames) == 3  # One a token.
    held = engine.backbone.num_free_blocks
    assert len(run(engine, SPEC, [WHOLE])) >= 2
    assert engine.backbone.num_free_blocks == held < all_blocks
    stream.push(rest)
    np.testing.assert_array_equal(np.concatenate(frames + drain(engine, stream, 1)), expected)
    assert engine.backbone.num_free_blocks == all_blocks


def test_long_prompts_take_a_step_each_beside_frames_and_one_too_long_fails_alone(engine):
    long, too_long = (replace(SPEC, instruction="9" * count) for count in (300, 700))
    streams = bad, first, second = [engine.open(spec) for spec in (too_long, long, long)]
    for stream in streams:
        stream.push(WHOLE)
    before = engine.step(dict.fromkeys(streams, 1))
    after = engine.step({second: 1, first: 1})
    for stream in streams:
        engine.close(stream)
    assert isinstance(before[bad], RequestError)
    assert (before.keys(), after.keys()) == ({bad, first}, {first, second})
    np.testing.assert_array_equal(before[first].data, after[second].data)


def test_a_step_takes_the_most_urgent_streams_that_fit_its_time(engine, monkeypatch):
    monkeypatch.setattr(engine, "max_step_frames", 2)
    streams = [engine.open(SPEC) for _ in range(3)]
    for stream in streams:
        stream.push(WHOLE)
    assert list(engine.step(dict.fromkeys(streams, 1))) == streams[:2]
    for stream in streams:
        engine.close(stream)


def run_unfinished(engine, spec, inputs):
    stream = engine.open(spec)
    for item in inputs:
        stream.push(item)
    frames = np.concatenate(drain(engine, stream, 1))
    engine.close(stream)
    return frames


def test_streams_that_outgrow_the_cache_are_replayed_with_the_same_frames(engine, monkeypatch):
    """Through the stage's runner, on a virtual clock. A paused stream holds blocks at first."""
    now, dropped, drop = [0.0], [], engine._pager._drop
    specs = [replace(SPEC, seed=seed, instruction="9" * (232 + seed)) for seed in range(7)]
    head, tail = "One two three ", "four five six seven eight nine ten eleven twelve "
    inputs = [Input([Chunk(head)]), Input([Chunk(tail)])]
    expected = [run_unfinished(engine, spec, inputs) for spec in specs]
    monkeypatch.setattr(engine._pager, "_drop", lambda s: (dropped.append(len(s.frames)), drop(s)))
    monkeypatch.setattr(engine, "standing_of", engine.standing_of)
    runner = StageRunner(engine, SCHEDULERS["lm"], 0.08, lambda: now[0], CostModel(), None)

    def send_and_run(numbers, **message):
        for number in numbers:
            runner.apply("link", pb.Command(stream=number, input=message), now[0])
        while runner.step():
            now[0] += 0.005

    for number, spec in enumerate(specs):
        runner.apply("link", pb.Command(stream=number, open=describe(spec)), 0)
    send_and_run(range(7), chunks=[{"text": head}])
    assert runner.num_fitting < 7
    send_and_run(range(1, 7), chunks=[{"text": tail}])
    send_and_run([0], chunks=[{"text": tail}])
    runner.drop_link("link")
    for number, frames in enumerate(expected):
        made = b"".join(output.data for _, output in runner.outputs if output.stream == number)
        assert made == frames.tobytes() and len(frames) == 12
    assert 3 <= len(dropped) < 30 and max(dropped) >= 3
    assert engine.backbone.num_free_blocks == engine.backbone.num_blocks


def test_a_stream_that_fills_its_positions_is_truncated(engine):
    done = np.random.default_rng(0).integers(2048, size=(650, 16), dtype="<i2").tobytes()
    stream = engine.open(
        replace(SPEC, instruction="9" * 600, num_done_frames=650, done_frames=done)
    )
    stream.push(Input([Chunk("9 " * 500)]))
    while not (output := engine.step({stream: 1})[stream]).finished:
        pass
    assert stream.num_positions == 1280
    engine.close(stream)
    assert output.truncated and output.num_frames == 1


@pytest.mark.parametrize(
    "inputs", [[WHOLE], [Input([Chunk("One two three ")]), Input([Chunk("and four.")], end=True)]]
)
def test_a_stream_resumed_from_any_frame_samples_the_same_rest(engine, inputs):
    expected = run(engine, SPEC, inputs)
    assert len(expected) > 5
    for count in (1, 2, 3, 4, len(expected) - 1, len(expected)):
        done = replace(SPEC, num_done_frames=count, done_frames=expected[:count].tobytes())
        np.testing.assert_array_equal(run(engine, done, inputs), expected[count:])


def test_a_resumed_stream_goes_on_from_the_frames_it_is_given_not_those_it_would_make(engine):
    own, given = (run(engine, replace(SPEC, seed=seed), [WHOLE]) for seed in (12, 7))
    resumed = replace(SPEC, num_done_frames=2, done_frames=given[:2].tobytes())
    assert not np.array_equal(run(engine, resumed, [WHOLE])[:1], own[2:3])


# Last: when its own engine goes, vLLM drops state that the module's engine needs too.
def test_the_real_shape_loads_and_steps_with_every_tensor_accounted_for(checkpoints):
    folder = checkpoints / "real"
    run_reference(checkpoint_job(folder, "0.6B", dtype="bfloat16"))
    try:
        # The published files' sizes, which fix every tensor's name, shape and dtype.
        assert (folder / "model.safetensors").stat().st_size == 1_811_626_576
        assert len(load_file(folder / "speech_tokenizer/model.safetensors")) == 496
        # Loading fails on a tensor that is missing or left over: see test_files.py.
        lm = family.load_lm(folder, EngineOptions(max_streams=1))
        assert lm.backbone._model.inputs.dtype == torch.bfloat16
        frames = run(lm, SPEC, [Input([Chunk("One two three ")])])
        decoder = family.load_decoder(folder, EngineOptions(max_streams=1))
        samples = run(decoder, SPEC, [Input(frames=frames.tobytes(), end=True)])
    finally:
        shutil.rmtree(folder)
    assert frames.shape == (3, 16)
    assert samples.shape == (3 * 1920,) and samples.std() > 1e-3
