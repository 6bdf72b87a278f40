"""A voice's part for each stage, and the one voice that comes with the model."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from serve_app.models.chatterbox.config import BUILT_IN_VOICE, NUM_CODES
from serve_app.models.files import reading
from serve_app.models.runtime.flow.conformer import MELS_PER_FRAME
from serve_app.models.runtime.weights import load_pickled

NUM_MELS, LM_SPEAKER_SIZE, FLOW_SPEAKER_SIZE = 80, 256, 192
MAX_LM_FRAMES = 375
# The flow reads its reference again with every window, so it gets 3 s and not the makers' 10.
FLOW_FRAMES = 75


class LmVoice(NamedTuple):
    speaker: Tensor  # [256]
    tokens: Tensor  # [T]


class FlowVoice(NamedTuple):
    speaker: Tensor  # [192]
    tokens: Tensor  # [T]
    mel: Tensor  # [2T, 80]

    def trimmed(self) -> "FlowVoice":
        """To its loudest stretch, which has the least silence."""
        length = min(len(self.tokens), len(self.mel) // MELS_PER_FRAME)
        if length < FLOW_FRAMES:
            raise ValueError(f"its reference has {length} frames, and needs {FLOW_FRAMES}")
        frames = self.mel[: length * MELS_PER_FRAME].unflatten(0, (length, MELS_PER_FRAME))
        start = int(frames.mean((1, 2)).unfold(0, FLOW_FRAMES, 1).mean(1).argmax())
        kept = slice(start, start + FLOW_FRAMES)
        return FlowVoice(
            self.speaker, self.tokens[kept].clone(), frames[kept].flatten(0, 1).clone()
        )


def load_built_in(folder: Path) -> tuple[LmVoice, FlowVoice]:
    with reading(folder / BUILT_IN_VOICE):
        saved = load_pickled(folder / BUILT_IN_VOICE)
        lm, flow = saved["t3"], saved["gen"]
        lm_voice = LmVoice(
            _finite(lm["speaker_emb"]).reshape(LM_SPEAKER_SIZE),
            _codes(lm["cond_prompt_speech_tokens"])[:MAX_LM_FRAMES],
        )
        flow_voice = FlowVoice(
            _finite(flow["embedding"]).reshape(FLOW_SPEAKER_SIZE),
            _codes(flow["prompt_token"]),
            _finite(flow["prompt_feat"]).reshape(-1, NUM_MELS),
        )
        return lm_voice, flow_voice.trimmed()


def _finite(values: Tensor) -> Tensor:
    if not values.isfinite().all():
        raise ValueError("it has values that are not finite")
    return values.detach().to(torch.float32, copy=True)


def _codes(tokens: Tensor) -> Tensor:
    if ((tokens < 0) | (tokens >= NUM_CODES)).any():
        raise ValueError("it has speech tokens that the model does not")
    return tokens.flatten().to(torch.long, copy=True)
