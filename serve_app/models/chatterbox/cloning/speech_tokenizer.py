"""A clip to speech tokens (S3, version 2): a transformer, rounded to eight digits in base three."""

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.runtime.flow.features import whisper_mel
from serve_app.models.runtime.flow.layers import LayerNorm, linear, numbered
from serve_app.models.runtime.products import Linear
from serve_app.models.runtime.weights import Weights

_HEAD_DIM = 64


class _Block:
    """Beside the attention, a convolution of the values remembers their neighbours."""

    def __init__(self, weights: Weights, name: str) -> None:
        self._norms = [LayerNorm(weights, f"{name}.{part}_ln") for part in ("attn", "mlp")]
        self._query, self._value, self._out = (
            linear(weights, f"{name}.attn.{part}") for part in ("query", "value", "out")
        )
        self._key = Linear(weights.take(f"{name}.attn.key.weight"))
        self._memory = weights.take(f"{name}.attn.fsmn_block.weight")
        self._up, self._down = (linear(weights, f"{name}.mlp.{i}") for i in (0, 2))

    def __call__(self, x: Tensor, turns: Tensor) -> Tensor:
        normed = self._norms[0](x)
        values = self._value(normed)
        memory = F.conv1d(values.T, self._memory, padding="same", groups=len(self._memory)).T
        queries, keys = (_turned(_heads(part(normed)), turns) for part in (self._query, self._key))
        attended = F.scaled_dot_product_attention(queries, keys, _heads(values))
        x = x + self._out(attended[0].transpose(0, 1).flatten(1)) + memory + values
        return x + self._down(F.gelu(self._up(self._norms[1](x))))


class SpeechTokenizer:
    def __init__(self, weights: Weights) -> None:
        self._convs = [weights.with_bias(f"tokenizer.encoder.conv{i}") for i in (1, 2)]
        names = numbered(weights, "tokenizer.encoder.blocks", "attn_ln.weight")
        self._blocks = [_Block(weights, name) for name in names]
        self._digits = weights.with_bias("tokenizer.quantizer._codebook.project_down")

    def __call__(self, samples: Tensor) -> Tensor:
        """[T] at 25 Hz, from 16 kHz."""
        x = whisper_mel(samples).T
        for kernel, bias in self._convs:
            x = F.gelu(F.conv1d(x, kernel, bias, stride=2, padding=1))
        x = x.T.contiguous()
        rates = 10_000 ** (-torch.arange(0, _HEAD_DIM, 2) / _HEAD_DIM)
        angles = torch.arange(len(x))[:, None] * rates
        turns = torch.complex(angles.cos(), angles.sin())
        for block in self._blocks:
            x = block(x, turns)
        digits = (F.linear(x, *self._digits).tanh() * 0.999).round().long().add(1)
        places: Tensor = 3 ** torch.arange(digits.shape[1])
        return torch.sum(digits * places, 1)


def _heads(x: Tensor) -> Tensor:
    return x.reshape(1, len(x), -1, _HEAD_DIM).transpose(1, 2)


def _turned(heads: Tensor, turns: Tensor) -> Tensor:
    turned = torch.complex(*heads.chunk(2, -1)) * turns
    return torch.cat([turned.real, turned.imag], -1)
