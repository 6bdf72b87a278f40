"""Against `chatterbox-tts`, on a small random checkpoint, with the same draws."""

from dataclasses import asdict
from itertools import chain, repeat
from unittest.mock import patch

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from serve_app.gpu_check.families.chatterbox import SHAPES, random_voice
from serve_app.models.base import EngineOptions, Input, StreamSpec
from serve_app.models.chatterbox import config, lm
from serve_app.models.chatterbox.cloning.reference import FlowVoiceEncoder, LmVoiceEncoder
from serve_app.models.chatterbox.decoder.engine import DecoderEngine
from serve_app.models.chatterbox.lm_stream import as_trained
from serve_app.models.runtime.sampling import Uniforms
from serve_app.models.runtime.tokenizer import GPT2, Tokenizer
from serve_app.models.runtime.weights import Weights
from serve_app.text.chunks import Chunk
from tests.support import reference
from tests.support.engines import run
from tests.support.families.chatterbox import SHORT_VOICE_FRAMES, saved_voice
from tests.support.families.chatterbox_passes import CPU, OnePass, as_frames, audible, draws
from tests.support.qwen3_clips import voiced

TEXT = "well [laugh] that’s that: the iPhone—it rang… twice"
TEXTS = [TEXT, "[clear throat]Yes , “no”  –  maybe?", "Étude 12,345 [unknown] [sigh]", "Stop-"]
SPEC, OPTIONS = (
    StreamSpec("default", "en", seed=38),
    EngineOptions(max_streams=1, backbone="torch"),
)
LM_VOICE, FLOW_VOICE = random_voice(SHORT_VOICE_FRAMES)
FIRST_WINDOW = list(range(100, 1700, 100))
TOLERANCE = 1e-3


def clip():
    """With quiet ends, a pause and a length that no hop divides."""
    pause = np.zeros(9000, np.float32)
    samples = np.concatenate([pause, voiced(2.5, 110), pause, voiced(2.61, 230) / 2, pause])
    return samples + np.random.default_rng(0).normal(0, 0.003, len(samples)).astype(np.float32)


@pytest.fixture(scope="module")
def makers(folder, need, tmp_path_factory):
    need(reference.PYTHON)
    files = tmp_path_factory.mktemp("parity")
    np.savez(files / "whole.npz", **draws(SPEC, FLOW_VOICE, 120))
    np.savez(files / "window.npz", **draws(SPEC, FLOW_VOICE.trimmed(), len(FIRST_WINDOW)))
    torch.save(saved_voice(LM_VOICE, FLOW_VOICE.trimmed()), files / "trimmed.pt")
    np.save(files / "clip.npy", clip())
    jobs = {
        "load": {"folder": folder, "shape": asdict(SHAPES["chatterbox-tiny"])},
        "speak": {"text": TEXT, "draws": files / "whole.npz"},
        "decode": {
            "tokens": FIRST_WINDOW,
            "voice": files / "trimmed.pt",
            "draws": files / "window.npz",
        },
        "tokenize": {"texts": TEXTS},
        "clone": {"clip": files / "clip.npy"},
    }
    results = reference.run_reference(*((f"chatterbox.{job}", jobs[job]) for job in jobs))
    return dict(zip(jobs, results, strict=True))


@pytest.fixture(scope="module")
def tokenizer(folder):
    return Tokenizer(folder, GPT2, config.load_tags(folder))


def weights_of(path, wrong=None):
    tensors = load_file(path)
    if wrong:
        tensors[wrong] = tensors[wrong].flip(0)
    return Weights(tensors, CPU, "float32", path.name)


def drawn_tokens(folder, tokenizer, makers, wrong=None):
    uniforms = chain(makers["speak"][2], repeat(0.5))
    engine = lm.build(weights_of(folder / config.LM_WEIGHTS, wrong), tokenizer, LM_VOICE, OPTIONS)
    with patch.object(Uniforms, "draw", lambda *_: torch.tensor([[next(uniforms)]])):
        frames = run(engine, SPEC, [Input([Chunk(TEXT)], end=True)]).ravel().tolist()
    stream = engine.open(SPEC)
    return [token for frame in frames for token in stream.tokens_in(frame)]


def error_of_one_pass(folder, makers, wrong=None):
    tokens, samples, _ = makers["speak"]
    spoken = [token for token in tokens if token != config.START] + [config.STOP] * 3
    decode = OnePass(weights_of(folder / config.DECODER_WEIGHTS, wrong))
    return np.abs(decode(SPEC, FLOW_VOICE, audible(np.array(spoken))) - samples).max()


def test_text_is_tokenized_alike(makers, tokenizer):
    assert [tokenizer.encode(as_trained(text)) for text in TEXTS] == makers["tokenize"]


def test_the_frames_are_equal(folder, tokenizer, makers):
    tokens = makers["speak"][0]
    assert len(tokens) > 35 and config.START in tokens
    assert drawn_tokens(folder, tokenizer, makers) == tokens + [config.STOP] * 3


def test_a_wrong_layer_changes_the_frames(folder, tokenizer, makers):
    assert (
        drawn_tokens(folder, tokenizer, makers, "tfmr.h.1.attn.c_attn.weight")[:-3]
        != makers["speak"][0]
    )


def test_one_pass_gives_the_same_samples(folder, makers):
    assert 0.02 < makers["speak"][1].std() < 0.5  # Neither silent nor clipped.
    assert error_of_one_pass(folder, makers) < TOLERANCE


@pytest.mark.parametrize(
    "wrong",
    [
        "flow.encoder.up_encoders.3.self_attn.linear_pos.weight",
        "flow.decoder.estimator.mid_blocks.0.1.0.attn1.to_k.weight",
        "mel2wav.source_resblocks.1.convs2.1.parametrizations.weight.original1",
    ],
)
def test_a_wrong_layer_changes_the_samples(folder, makers, wrong):
    assert error_of_one_pass(folder, makers, wrong) > TOLERANCE


def test_a_streams_first_chunk_is_the_makers_pass_over_its_window(folder, makers):
    ours = run(DecoderEngine.load(folder, OPTIONS), SPEC, [Input(frames=as_frames(FIRST_WINDOW))])
    assert len(ours) == config.CHUNK_FRAMES[0] * config.SAMPLES_PER_FRAME
    np.testing.assert_allclose(ours, makers["decode"][: len(ours)], atol=TOLERANCE, rtol=0)


def test_a_clip_gives_the_same_voice(folder, makers):
    samples = torch.from_numpy(clip())
    with torch.inference_mode():
        lm_voice, flow_voice = LmVoiceEncoder(folder)(samples), FlowVoiceEncoder(folder)(samples)
    # They cut a last token that has only half its mel. For us `trimmed` does.
    flow_voice = flow_voice._replace(tokens=flow_voice.tokens[: len(flow_voice.mel) // 2])
    assert len(lm_voice.tokens.unique()) > 20
    for ours, theirs in zip([*lm_voice, *flow_voice], makers["clone"], strict=True):
        np.testing.assert_allclose(
            ours, theirs, atol=TOLERANCE * (1 if ours.ndim > 1 else 0.02), rtol=0
        )
