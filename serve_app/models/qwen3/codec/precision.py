"""Finds the fastest arithmetic in which the codec's samples stay close to those of float32."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from serve_app.models.qwen3.codec.decoder import MAX_STEP_FRAMES, Codec
from serve_app.models.qwen3.config import DecoderConfig
from serve_app.models.runtime.device import has_bfloat16
from serve_app.models.runtime.weights import Weights

MIN_DB = 43  # The samples must stay above 40, and the probe's codes are not speech.
_PROBE_STEPS = 2
_CODEBOOK_SIZE = 2048


class Precision(NamedTuple):
    name: str
    dtype: str
    is_tf32: bool = False

    def apply(self, weights: Weights) -> Weights:
        """TF32 is a switch of the whole process, which graphs keep as it was at their capture."""
        if weights.device.type == "cuda":
            torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = self.is_tf32
        return weights.in_dtype(self.dtype)


EXACT = Precision("float32", "float32")
FASTER = (Precision("bfloat16", "bfloat16"), Precision("tf32", "float32", is_tf32=True))


def choose_precision(config: DecoderConfig, weights: Weights, asked: str) -> Precision:
    """On a GPU, `auto` is measured on these weights. The cards with bfloat16 also have TF32."""
    if asked != "auto" or weights.device.type != "cuda" or not has_bfloat16(weights.device):
        return Precision(weights.dtype_name, weights.dtype_name)
    return fastest_faithful(fidelity_of(config, weights))


def fastest_faithful(fidelity_db: Callable[[Precision], float]) -> Precision:
    return next((precision for precision in FASTER if fidelity_db(precision) >= MIN_DB), EXACT)


def fidelity_of(config: DecoderConfig, weights: Weights) -> Callable[[Precision], float]:
    """Measures signal to noise against float32, in dB. It is NaN if a sample is not finite."""
    shape = (_PROBE_STEPS, 1, MAX_STEP_FRAMES, config.num_quantizers)
    codes = torch.randint(_CODEBOOK_SIZE, shape, generator=torch.Generator().manual_seed(0))
    codes = codes.to(weights.device)

    def decode(precision: Precision) -> Tensor:
        codec = Codec(config, precision.apply(weights), num_slots=1)
        return torch.cat([codec.step(codes.new_zeros(1), piece) for piece in codes], 1)

    exact = decode(EXACT)
    return lambda tried: float(20 * (exact.norm() / (decode(tried) - exact).norm()).log10())
