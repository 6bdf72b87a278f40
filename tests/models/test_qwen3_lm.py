"""The LM engine on real vLLM, in this process."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from serve_app.errors import RequestError
from serve_app.models.base import EngineOptions, Input, StreamSpec
from serve_app.models.qwen3 import family
from serve_app.models.runtime.header import read_header
from serve_app.text.chunker import Chunk
from tests.support.engines import drain, run
from tests.support.reference import checkpoint_job, run_reference

SPEC = StreamSpec("ryan", "en", seed=7)
WHOLE = Input([Chunk("Good morning to you.")], end=True)


@pytest.fixture(scope="module")
def engine(checkpoints):
    return family.load_lm(checkpoints / "custom", EngineOptions(max_streams=8))


def test_sampling_follows_the_seed_whatever_the_batch(engine):
    specs = [replace(SPEC, seed=seed) for seed in range(3)]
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
    expected, all_blocks = run(engine, SPEC, [first, rest]), engine.talker.num_free_blocks
    stream = engine.open(SPEC)
    stream.push(first)
    frames = drain(engine, stream, 1)
    assert len(frames) == 3  # One a token.
    held = engine.talker.num_free_blocks
    assert len(run(engine, SPEC, [WHOLE])) >= 2
    assert engine.talker.num_free_blocks == held < all_blocks
    stream.push(rest)
    np.testing.assert_array_equal(np.concatenate(frames + drain(engine, stream, 1)), expected)
    assert engine.talker.num_free_blocks == all_blocks


def test_long_prompts_start_together_and_one_too_long_fails_alone(engine):
    long, too_long = (replace(SPEC, instruction="9" * count) for count in (500, 700))
    streams = [engine.open(spec) for spec in [too_long, *[long] * 7]]
    for stream in streams:
        stream.push(WHOLE)
    results = engine.step(dict.fromkeys(streams, 1))
    for stream in streams:
        engine.close(stream)
    assert isinstance(results.pop(streams[0]), RequestError)
    assert len(results) == 7
    assert len({output.data.tobytes() for output in results.values()}) == 1


def test_a_stream_that_fills_its_positions_is_truncated(engine):
    stream = engine.open(replace(SPEC, instruction="9" * 600))
    stream.push(Input([Chunk("9 " * 500)]))
    while not (output := engine.step({stream: 1})[stream]).finished:
        pass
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
    own, given = (run(engine, replace(SPEC, seed=seed), [WHOLE]) for seed in (7, 8))
    resumed = replace(SPEC, num_done_frames=2, done_frames=given[:2].tobytes())
    assert not np.array_equal(run(engine, resumed, [WHOLE])[:1], own[2:3])


# Last: when its own engine goes, vLLM drops state that the module's engine needs too.
def test_the_real_shape_loads_and_steps_with_every_tensor_accounted_for(checkpoints):
    folder = checkpoints / "real"
    run_reference(checkpoint_job(folder, "0.6B", dtype="bfloat16"))
    try:
        # The published files' sizes, which fix every tensor's name, shape and dtype.
        assert (folder / "model.safetensors").stat().st_size == 1_811_626_576
        assert len(read_header(folder / "speech_tokenizer/model.safetensors")) == 496
        # Loading fails on a tensor that is missing or left over: see test_files.py.
        lm = family.load_lm(folder, EngineOptions(max_streams=1))
        assert lm.talker._model.inputs.dtype == torch.bfloat16
        frames = run(lm, SPEC, [Input([Chunk("One two three ")])])
        decoder = family.load_decoder(folder, EngineOptions(max_streams=1))
        samples = run(decoder, SPEC, [Input(frames=frames.tobytes(), end=True)])
    finally:
        shutil.rmtree(folder)
    assert frames.shape == (3, 16)
    assert samples.shape == (3 * 1920,) and samples.std() > 1e-3
