"""VibeVoice's engines: against the makers' outputs (see README.md), and against themselves."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from serve_app.errors import RequestError, SetupError
from serve_app.gpu_check.families import vibevoice as random_model
from serve_app.gpu_check.families.vibevoice import VOICE
from serve_app.models.base import EngineOptions, Input, StreamSpec
from serve_app.models.runtime import products
from serve_app.models.runtime.weights import Weights
from serve_app.models.vibevoice import decoder_engine, family, lm_engine, parts
from serve_app.models.vibevoice.config import WEIGHTS
from serve_app.models.vibevoice.lm_stream import MAX_FRAMES
from serve_app.text.chunks import Chunk
from tests.models.test_qwen3_graphs import trace
from tests.support.engines import drain, run, snr_db
from tests.support.families.vibevoice import OTHER_VOICE

CASES = [
    (StreamSpec(VOICE, "en", seed=9), "The first few words come, and the rest follow."),
    (StreamSpec(OTHER_VOICE, "es", seed=10), " Hi. "),
    (StreamSpec(VOICE, "en", seed=10), "My iPhone's 12 alarms rang at once!"),
]
SPEC, TEXT = CASES[0]
MAKERS = np.load(Path(__file__).with_name("makers.npz"))
TINY = "vibevoice-tiny"


def whole(text):
    return Input([Chunk(text)], end=True)


def decode(decoder, latents, max_frames=10_000):
    return run(decoder, SPEC, [Input(frames=latents.tobytes(), end=True)], max_frames)


def assert_as_the_makers(lm, decoder, case):
    spec, text = CASES[case]
    latents = run(lm, spec, [whole(text)])
    np.testing.assert_allclose(latents, MAKERS[f"latents{case}"], atol=1e-3)
    np.testing.assert_allclose(decode(decoder, latents)[::7], MAKERS[f"samples{case}"], atol=1e-4)


def together(engine, inputs):
    """Each stream joins a step after the one before it. Returns its data, or its error."""
    waiting, made, live = list(inputs), {}, {}
    while waiting or live:
        if waiting:
            spec, item = waiting.pop(0)
            live[stream := engine.open(spec)] = 2
            stream.push(item)
            made[stream] = []
        for stream, result in engine.step(live).items():
            has_failed = isinstance(result, RequestError)
            made[stream] = result if has_failed else [*made[stream], result.data]
            if has_failed or result.finished:
                del live[stream]
                engine.close(stream)
    return [np.concatenate(own) if isinstance(own, list) else own for own in made.values()]


@pytest.mark.parametrize("case", range(len(CASES)))
def test_it_speaks_as_the_makers_code_does(lm, decoder, case):
    assert_as_the_makers(lm, decoder, case)


@pytest.mark.parametrize(
    "name",
    [
        f"{parts.LOWER}.layers.0.self_attn.k_proj.bias",
        f"{parts.UPPER}.layers.1.mlp.down_proj.weight",
        f"{parts.HEAD}.layers.1.norm.weight",
        f"{parts.DECODER}.stages.3.0.gamma",
    ],
)
def test_the_comparison_fails_when_one_layer_is_wrong(vibevoice, lm, decoder, monkeypatch, name):
    tensors = load_file(vibevoice / WEIGHTS)
    tensors[name] = tensors[name].roll(1, 0)
    weights = Weights(tensors, torch.device("cpu"), "float32", "changed weights")
    monkeypatch.setattr(parts, "load_weights", lambda *_: weights)
    if name.startswith(parts.DECODER):
        decoder = family.load_decoder(vibevoice, EngineOptions(max_streams=1))
    else:
        lm = family.load_lm(vibevoice, EngineOptions(max_streams=1))
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        assert_as_the_makers(lm, decoder, 0)


def test_text_that_comes_letter_by_letter_gives_the_same_latents(lm):
    spec, text = CASES[2]
    letters = [Input([Chunk(letter)]) for letter in " " + text.replace("'", "’") + "  "]
    latents = run(lm, spec, [*letters, Input(end=True)])
    np.testing.assert_allclose(latents, MAKERS["latents2"], atol=1e-3)


def test_it_makes_six_frames_for_five_tokens_and_then_waits(lm):
    stream, counts = lm.open(SPEC), []
    for words in ("The first few words", " come", ", and", " the rest follow"):
        stream.push(Input([Chunk(words)]))
        counts.append(len(drain(lm, stream, 1)))
    lm.close(stream)
    assert counts == [0, 0, 6, 0]


def test_streams_at_different_points_share_steps(lm):
    for case, latents in enumerate(together(lm, [(spec, whole(text)) for spec, text in CASES])):
        np.testing.assert_allclose(latents, MAKERS[f"latents{case}"], atol=1e-3)


@pytest.mark.parametrize("num_done", [1, 6, 7, 12, len(MAKERS["latents0"])])
def test_it_resumes_from_its_latents(lm, num_done):
    done, rest = np.split(MAKERS["latents0"], [num_done])
    spec = replace(SPEC, num_done_frames=num_done, done_frames=done.tobytes())
    np.testing.assert_allclose(run(lm, spec, [whole(TEXT)]), rest, atol=1e-3)


def test_the_decoder_resumes_from_the_context_on_its_card_and_no_less(vibevoice, decoder):
    latents = np.random.default_rng(0).standard_normal((30, 64), np.float32)
    start = family.read_card(vibevoice).decoder.replay_from(len(latents) - 1)
    last = decode(decoder, latents, 1)[-3200:]
    assert start > 0 and np.array_equal(decode(decoder, latents[start:], 1)[-3200:], last)
    assert snr_db(decode(decoder, latents[start + 4 :], 1)[-3200:], last) < 100


def test_a_latent_that_is_not_finite_fails_only_its_stream(lm, decoder):
    bad, good = np.full((2, 64), np.nan, np.float32).tobytes(), MAKERS["latents0"]
    resumed = replace(SPEC, num_done_frames=2, done_frames=bad)
    spoken, failure = together(lm, [(SPEC, whole(TEXT)), (resumed, whole(TEXT))])
    np.testing.assert_allclose(spoken, good, atol=1e-3)
    assert failure.status == "INTERNAL"
    inputs = [(SPEC, Input(frames=frames, end=True)) for frames in (good.tobytes(), bad)]
    samples, failure = together(decoder, inputs)
    np.testing.assert_allclose(samples[::7], MAKERS["samples0"], atol=1e-4)
    assert failure.status == "INTERNAL"
    assert_as_the_makers(lm, decoder, 1)  # In the slots that they left.


def test_it_does_not_end_with_text_unread(monkeypatch):
    monkeypatch.setitem(random_model._CONSTANTS, f"{parts.STOP}.fc2.bias", 100)
    eager_to_end = random_model.load_lm(TINY, EngineOptions(max_streams=1))
    assert len(run(eager_to_end, SPEC, [whole("word " * 11)])) == 2 * 6 + 1


def test_speech_that_never_ends_is_cut_and_the_longest_replay_fits():
    endless = random_model.load_lm(TINY, EngineOptions(max_streams=2))
    assert len(run(endless, SPEC, [whole("word")])) == 32  # 3.5 s, and a block's 0.8.
    spec = replace(SPEC, done_frames=bytes((MAX_FRAMES - 1) * 64 * 4))
    streams = dict.fromkeys([endless.open(spec), endless.open(spec)], 1)
    for stream in streams:
        stream.push(whole("word " * 1000))
    for stream in list(streams):  # One at a time.
        (output,) = endless.step(streams).values()
        assert (output.num_frames, output.finished, output.truncated) == (1, True, True)
        del streams[stream]


def test_the_cache_setting_bounds_the_streams():
    assert random_model.load_lm(TINY, EngineOptions(kv_cache_mib=2.5)).max_streams == 2
    with pytest.raises(SetupError, match="lm.kv_cache_mib must be at least"):
        random_model.load_lm(TINY, EngineOptions(kv_cache_mib=0.5))


@pytest.mark.parametrize("spec", [replace(SPEC, clone="an id"), replace(SPEC, voice="../other")])
def test_it_speaks_only_in_the_voices_of_its_folder(lm, spec):
    with pytest.raises(RequestError, match="cannot clone|unknown voice"):
        lm.open(spec)


def test_recorded_steps_equal_eager_ones(vibevoice, monkeypatch):
    """With stock kernels, and padded to their bucket, as on a GPU."""
    monkeypatch.setattr(products, "_can_pack", lambda weight: False)
    monkeypatch.setattr("serve_app.models.runtime.graphs.batch_buckets", lambda most: [most])
    monkeypatch.setattr(decoder_engine, "DECODER_STEP_FRAMES", (1,))
    for module in (lm_engine, decoder_engine):
        monkeypatch.setattr(module, "default_capture", lambda device: trace)
    options = EngineOptions(max_streams=2)
    engines = family.load_lm(vibevoice, options), family.load_decoder(vibevoice, options)
    assert_as_the_makers(*engines, 1)
