"""The codec's encoder, which is Mimi's: a whole clip to frames."""

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.qwen3.config import CodecConfig, EncoderConfig
from serve_app.models.runtime.weights import Weights


class _Conv:
    """Causal, over [C, T]. The end is padded to a whole stride."""

    def __init__(self, weights: Weights, name: str, stride: int = 1, pad: str = "constant") -> None:
        bias = f"encoder.{name}.conv.bias"
        self._kernel = weights.on_host(f"encoder.{name}.conv.weight")
        self._bias = weights.on_host(bias) if bias in weights else None
        self._stride, self._pad = stride, pad

    def __call__(self, x: Tensor) -> Tensor:
        margins = (self._kernel.shape[2] - self._stride, -x.shape[1] % self._stride)
        return F.conv1d(F.pad(x, margins, self._pad), self._kernel, self._bias, self._stride)


class _Layer:
    def __init__(self, config: EncoderConfig, weights: Weights, index: int) -> None:
        def take(part: str) -> Tensor:
            return weights.on_host(f"encoder.encoder_transformer.layers.{index}.{part}")

        self._config = config
        self._norms = [
            (take(f"{part}_layernorm.weight"), take(f"{part}_layernorm.bias"))
            for part in ("input", "post_attention")
        ]
        self._qkv = [take(f"self_attn.{part}_proj.weight") for part in "qkv"]
        self._out = take("self_attn.o_proj.weight") * take("self_attn_layer_scale.scale")[:, None]
        self._up = take("mlp.fc1.weight")
        self._down = take("mlp.fc2.weight") * take("mlp_layer_scale.scale")[:, None]

    def __call__(self, x: Tensor) -> Tensor:
        """x is [T, H]."""
        y, width = self._normalize(x, 0), self._config.head_dim
        q, k, v = (F.linear(y, w).unflatten(1, (-1, width)).transpose(0, 1) for w in self._qkv)
        # The config names a window of 10 s, which `qwen-tts` applies only with FlashAttention.
        y = F.scaled_dot_product_attention(
            self._rotate(q), self._rotate(k), v, is_causal=True, enable_gqa=True
        )
        x = x + F.linear(y.transpose(0, 1).flatten(1), self._out)
        return x + F.linear(F.gelu(F.linear(self._normalize(x, 1), self._up)), self._down)

    def _normalize(self, x: Tensor, which: int) -> Tensor:
        return F.layer_norm(x, x.shape[1:], *self._norms[which], eps=self._config.norm_eps)

    def _rotate(self, x: Tensor) -> Tensor:
        _, length, width = x.shape
        frequencies = 1 / self._config.rope_theta ** (torch.arange(0, width, 2) / width)
        angles = torch.arange(length)[:, None] * frequencies
        cos, sin, (a, b) = angles.cos(), angles.sin(), x.chunk(2, 2)
        return torch.cat([a * cos - b * sin, b * cos + a * sin], 2)


class _Quantizer:
    """Each codebook takes what those before it have left over."""

    def __init__(self, weights: Weights, kind: str, count: int) -> None:
        name = f"encoder.quantizer.{kind}_residual_vector_quantizer"
        self._projection = weights.on_host(f"{name}.input_proj.weight")[:, :, 0]
        self._books = [
            weights.on_host(f"{name}.layers.{i}.codebook.embed_sum")
            / weights.on_host(f"{name}.layers.{i}.codebook.cluster_usage").clamp(min=1e-5)[:, None]
            for i in range(count)
        ]

    def __call__(self, x: Tensor) -> Tensor:
        x, codes = F.linear(x, self._projection), []
        for book in self._books:
            codes.append(torch.cdist(x, book).argmin(1))
            x = x - book[codes[-1]]
        return torch.stack(codes, 1)


class CodecEncoder:
    def __init__(self, codec: CodecConfig, weights: Weights) -> None:
        config, name = codec.encoder_config, "encoder.layers"
        self._first = _Conv(weights, f"{name}.0")
        self._stages = [
            (
                _Conv(weights, f"{name}.{3 * index + 1}.block.1"),
                _Conv(weights, f"{name}.{3 * index + 1}.block.3"),
                _Conv(weights, f"{name}.{3 * index + 3}", ratio),
            )
            for index, ratio in enumerate(reversed(config.upsampling_ratios))
        ]
        self._last = _Conv(weights, f"{name}.{3 * len(self._stages) + 2}")
        self._layers = [_Layer(config, weights, i) for i in range(config.num_hidden_layers)]
        self._halve = _Conv(weights, "downsample", 2, "replicate")
        self._quantizers = (
            _Quantizer(weights, "semantic", 1),
            _Quantizer(weights, "acoustic", codec.decoder_config.num_quantizers - 1),
        )
        # The talker uses only the first of its codebooks.
        weights.check_all_used(except_under=("decoder.", "encoder.quantizer."))

    def __call__(self, samples: Tensor) -> Tensor:
        """Samples [N] to codes [T, 16]."""
        x = self._first(samples[None])
        for narrow, widen, shorten in self._stages:
            x = shorten(F.elu(x + widen(F.elu(narrow(F.elu(x))))))
        x = self._last(F.elu(x)).T
        for layer in self._layers:
            x = layer(x)
        x = self._halve(x.T).T
        return torch.cat([quantize(x) for quantize in self._quantizers], 1)
