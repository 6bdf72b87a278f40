"""What the tests and the benchmark ask of `chatterbox-tts`. Its samples are taken unmarked."""

import time
from contextlib import ExitStack
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import torch
from chatterbox import tts_turbo
from chatterbox.models.s3gen import hifigan, s3gen, xvector
from chatterbox.models.s3gen.transformer import upsample_encoder
from chatterbox.models.t3.llama_configs import GPT2_MEDIUM_CONFIG
from s3tokenizer import model_v2

_UNMARKED = SimpleNamespace(apply_watermark=lambda samples, sample_rate: samples)


def _resized(module, name, **sizes):
    made = getattr(module, name)
    return patch.object(module, name, lambda *given, **named: made(*given, **named | sizes))


def _sizes(shape):
    """The makers' sizes are written into their code."""
    width, heads, layers = shape["encoder"]
    unet_width, unet_heads, middle, blocks = shape["estimator"]
    planes, first_width, growth = shape["speaker"]
    lm_width, vocoder_width = shape["lm_width"], shape["vocoder_width"]
    tokenizer_width, tokenizer_layers = shape["tokenizer"]
    tokenizer = model_v2.AudioEncoderV2
    lm = {"n_embd": lm_width, "hidden_size": lm_width, "n_head": lm_width // 64}
    encoder = {"input_size": width, "output_size": width, "linear_units": 4 * width}
    unet = {"channels": [unet_width], "num_heads": unet_heads, "n_blocks": blocks}
    tokenizer_sizes = 128, tokenizer_width, tokenizer_width // 64, tokenizer_layers, 2, False
    return [
        patch.dict(GPT2_MEDIUM_CONFIG, lm, n_layer=shape["lm_layers"]),
        _resized(
            s3gen, "UpsampleConformerEncoder", **encoder, attention_heads=heads, num_blocks=layers
        ),
        _resized(upsample_encoder, "PreLookaheadLayer", channels=width),
        _resized(upsample_encoder, "Upsample1D", channels=width, out_channels=width),
        _resized(s3gen, "CausalMaskedDiffWithXvec", input_size=width),
        _resized(s3gen, "ConditionalDecoder", **unet, num_mid_blocks=middle),
        _resized(s3gen, "HiFTGenerator", base_channels=vocoder_width),
        _resized(s3gen, "ConvRNNF0Predictor", cond_channels=vocoder_width),
        _resized(s3gen, "CAMPPlus", init_channels=first_width, growth_rate=growth),
        patch.object(
            xvector.FCM.__init__, "__defaults__", (xvector.BasicResBlock, [2, 2], planes, 80)
        ),
        patch.object(model_v2, "AudioEncoderV2", lambda *_: tokenizer(*tokenizer_sizes)),
        patch.object(model_v2.FSQVectorQuantization, "__init__", _quantizer_of(tokenizer_width)),
        patch(
            "chatterbox.models.voice_encoder.config.VoiceEncConfig.ve_hidden_size",
            shape["lstm_width"],
        ),
    ]


def _quantizer_of(width):
    start = model_v2.FSQVectorQuantization.__init__
    return lambda self, _, size: start(self, width, size)


_loaded = {}


def load(folder, shape):
    """The other jobs use it. Loading is strict, so it also judges the files' names and shapes."""
    with ExitStack() as stack:
        for size in _sizes(shape):
            stack.enter_context(size)
        stack.enter_context(patch("perth.PerthImplicitWatermarker", lambda: _UNMARKED))
        _loaded["tts"] = tts_turbo.ChatterboxTurboTTS.from_local(folder, "cpu")


def _with_draws(stack, path):
    """Returns a list that gets, for each token, the middle of the draws that would give it."""
    draws = {name: torch.from_numpy(values) for name, values in np.load(path).items()}
    uniforms, middles = iter(draws["uniforms"]), []
    num_known = len(draws["known"])
    flow = torch.cat([draws["known"], draws["flow"]]).T[None]

    def multinomial(chances, num_samples):
        cumulative = chances.cumsum(1)
        token = (cumulative <= next(uniforms) * cumulative[:, -1:]).sum(1, keepdim=True)
        middles.append((cumulative - chances / 2).gather(1, token).item())
        return token

    def randn_like(like):
        noise = {80: flow, 9: draws["hiss"].T[None]}.get(like.shape[1])
        return torch.zeros_like(like) if noise is None else noise[:, :, : like.shape[2]].clone()

    def randn(*shape, **_):
        return flow[:, :, num_known : num_known + shape[2]]

    phases = SimpleNamespace(sample=lambda sample_shape: draws["phases"].view(sample_shape))
    stack.enter_context(
        patch.multiple(torch, multinomial=multinomial, randn=randn, randn_like=randn_like)
    )
    stack.enter_context(patch.object(hifigan, "Uniform", lambda low, high: phases))
    return middles


def speak(text, draws):
    """The tokens drawn, the samples, and draws that give those tokens whatever the rounding."""
    tts, drawn = _loaded["tts"], []
    draw_all = tts.t3.inference_turbo

    def noting(**arguments):
        drawn.append(draw_all(**arguments))
        return drawn[0]

    with ExitStack() as stack:
        middles = _with_draws(stack, draws)
        stack.enter_context(patch.object(tts.t3, "inference_turbo", noting))
        samples = tts.generate(text)[0].numpy()
    return drawn[0][0].tolist(), samples, middles


def decode(tokens, voice, draws):
    """`voice` is a file like conds.pt."""
    reference = torch.load(voice, weights_only=True)["gen"]
    with ExitStack() as stack:
        _with_draws(stack, draws)
        return (
            _loaded["tts"].s3gen.inference(torch.tensor(tokens), ref_dict=reference)[0][0].numpy()
        )


def tokenize(texts):
    return [_loaded["tts"].tokenizer(tts_turbo.punc_norm(text)).input_ids for text in texts]


def clone(clip):
    """The parts of an LmVoice and of a FlowVoice. `clip` is a .npy file of samples at 24 kHz."""
    tts = _loaded["tts"]
    # With NumPy 2 their levelling gives float64, which their own networks refuse.
    level = tts.norm_loudness
    with (
        patch("librosa.load", lambda path, sr: (np.load(path), sr)),
        patch.object(tts, "norm_loudness", lambda *given: level(*given).astype(np.float32)),
        patch.object(tts, "conds"),
        torch.inference_mode(),
    ):
        tts.prepare_conditionals(clip)
        lm, flow = tts.conds.t3, tts.conds.gen
    parts = [lm.speaker_emb, lm.cond_prompt_speech_tokens]
    parts += [flow[name] for name in ("embedding", "prompt_token", "prompt_feat")]
    return [part[0].numpy() for part in parts]


def time_speech(text, num_runs):
    """CPU seconds and audio seconds of each run. It gives no audio before it has made all."""
    torch.set_num_threads(1)
    tts, runs = _loaded["tts"], []
    for seed in range(num_runs):
        torch.manual_seed(seed)
        started = time.process_time()
        samples = tts.generate(text)
        runs.append((time.process_time() - started, samples.shape[1] / tts.sr))
    return runs
