"""Chatterbox's decoder in one pass, as its makers run it, with a stream's own draws."""

import numpy as np
import torch

from serve_app.models.chatterbox.config import NUM_CODES, SILENCE, TOKEN_MASK
from serve_app.models.chatterbox.decoder.synthesis import Flow, Noise, Voicing, opening_gain
from serve_app.models.chatterbox.decoder.windows import draw_start
from serve_app.models.runtime.lm.frames import FRAME_DTYPE
from serve_app.models.runtime.sampling import Uniforms

CPU = torch.device("cpu")


def as_frames(tokens):
    return np.asarray(tokens, FRAME_DTYPE).tobytes()


def audible(frames):
    tokens = frames.ravel() & TOKEN_MASK
    return np.where(tokens < NUM_CODES, tokens, SILENCE).tolist()


def draws(spec, voice, num_frames):
    origin, phases = draw_start(spec.rng())
    noise, uniforms = Noise(CPU), Uniforms(1, 1, CPU)
    uniforms.start(0, int(spec.rng().integers(2**63)), 0)
    positions = origin + torch.arange(2 * num_frames)[None]
    return {
        "uniforms": torch.cat([uniforms.draw(torch.tensor([0])) for _ in range(num_frames + 20)]),
        "known": noise.for_flow(origin + torch.arange(-len(voice.mel), 0)[None])[0],
        "flow": noise.for_flow(positions)[0],
        "hiss": noise.for_vocoder(positions)[0],
        "phases": torch.from_numpy(phases),
    }


class OnePass:
    def __init__(self, weights, max_frames=400):
        self.flow, self.voicing = Flow(weights, max_frames), Voicing(weights)

    def __call__(self, spec, voice, tokens):
        drawn = draws(spec, voice, len(tokens))
        noise = torch.cat([drawn["known"], drawn["flow"]])[None]
        mel = self.flow(type(voice)(*(part[None] for part in voice)), torch.tensor([tokens]), noise)
        pitch = self.voicing.pitch(mel)
        cycles = self.voicing.cycles(pitch)[:, :-1]
        samples = self.voicing(mel, pitch, cycles, drawn["phases"][None], drawn["hiss"][None])[0]
        gain = opening_gain(CPU)
        samples[: len(gain)] *= gain
        return samples.numpy()
