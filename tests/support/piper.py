"""Speaks with Piper's engines and with piper-tts, and makes voices with random weights."""

import json
import os
import warnings
from unittest import mock

import numpy as np
import torch
from piper import PiperVoice, SynthesisConfig

from serve_app.models.base import EngineOptions, Input, StreamSpec
from serve_app.models.piper import family
from serve_app.models.piper.espeak.pool import Reading
from serve_app.models.piper.native.library import VARIABLE
from serve_app.text.chunker import Chunker
from serve_app.text.chunks import Chunk
from serve_app.verify.sentences import SENTENCES
from tests.support.downloads import piper_voice
from tests.support.engines import run

SPEC = StreamSpec("en_US-ljspeech-medium", "en-US", temperature=0)
TEXT = SENTENCES[0]
WHOLE = [Chunk(TEXT, ends_sentence=True)]


def load(path, kernels="auto", threads=1):
    options = EngineOptions(threads=threads)
    with mock.patch.dict(os.environ, {VARIABLE: kernels}):
        return family.load_lm(path, options), family.load_decoder(path, options)


def speak(engines, chunks, spec=SPEC, lm_step=10_000, decoder_step=10_000):
    frames = run(engines[0], spec, [Input(chunks, end=True)], lm_step)
    inputs = [Input(frames=part.tobytes()) for part in np.array_split(frames, 3)]
    return run(engines[1], spec, [*inputs, Input(end=True)], decoder_step)


def piper_tts(path, text, **options):
    config = SynthesisConfig(noise_scale=0, noise_w_scale=0, normalize_audio=False, **options)
    return next(iter(PiperVoice.load(path).synthesize(text, config))).audio_float_array


def extend(phonemizer, sentence, chunk):
    phonemes = Reading(phonemizer.pool, sentence.texts_for(chunk)).result()
    return list(sentence.extend(chunk, phonemes))


def chunks_of(text, policy, language="und"):
    chunker = Chunker(policy, 30, language)
    return [chunk for chunk in chunker.push(text) + chunker.flush() if isinstance(chunk, Chunk)]


def two_speaker_voice(path, width, num_layers, vocoder):
    """Piper's own network with random weights, exported as its trainer does."""
    from piper.train.vits.models import SynthesizerTrn

    torch.manual_seed(0)
    encoder = (width, width, 2 * width, 2, num_layers, 3, 0.0)
    network = SynthesizerTrn(256, 65, 8, *encoder, *vocoder, n_speakers=2, gin_channels=8).eval()
    for parameter in [*network.flow.parameters(), *network.dp.flows.parameters()]:
        parameter.data += 0.05 * torch.randn_like(parameter)  # Their last layers start at zero.

    def infer(ids, lengths, scales, sid):
        return network.infer(ids, lengths, sid, scales[0], scales[1], scales[2])[0].unsqueeze(1)

    network.forward = infer
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            (torch.randint(100, (1, 20)), torch.tensor([20]), torch.ones(3), torch.tensor([0])),
            path,
            dynamo=False,
            opset_version=15,
            input_names=["input", "input_lengths", "scales", "sid"],
            output_names=["output"],
            dynamic_axes={"input": {1: "phonemes"}, "output": {3: "time"}},
        )
    config = json.loads(family.config_path(piper_voice()).read_bytes())
    config |= {"num_speakers": 2, "speaker_id_map": {"bea": 1, "al": 0}}
    family.config_path(path).write_text(json.dumps(config))
    return path
