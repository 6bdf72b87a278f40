"""What a step launches, reads and computes, and from that an estimate of its time on an H100.

The steps run on meta tensors, which hold no values: one that read a value on the host would fail.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from serve_app.models.runtime.kernels import fused
from tests.support.qwen3_shapes import SHAPES

# An H100 SXM's data sheet, without sparsity. Torch runs float32 convolutions in TF32, not products.
BYTES_PER_S = 3.35e12
FLOPS_PER_S = {"bfloat16": 989e12, "tf32": 494e12, "float32": 67e12}
LAUNCH_S = 2.5e-6  # Assumed: what each dependent kernel in a graph adds.
TALKER_POSITIONS = 200  # Assumed: a stream's mean context.
_CACHED_BYTES = 25e6  # Half of the L2 cache. A larger result is written to memory and read back.
_WEIGHT_ARGUMENT = {"linear": 1, "conv2d": 1, "addmm_": 2}


@dataclass
class Counts:
    """An operator is at least one kernel."""

    launches: Counter[str] = field(default_factory=Counter)
    flops: Counter[str] = field(default_factory=Counter)  # By precision.
    num_bytes: int = 0  # Weights, as often as they are read, and attention's keys and values.
    spilled_bytes: int = 0

    @property
    def roofline_s(self) -> float:
        computing_s = sum(count / FLOPS_PER_S[kind] for kind, count in self.flops.items())
        return max(self.num_bytes / BYTES_PER_S, computing_s)

    @property
    def estimate_s(self) -> float:
        return self.roofline_s + self.spilled_bytes / BYTES_PER_S + LAUNCH_S * self.launches.total()


class _Counting(TorchDispatchMode):
    def __init__(self, counts: Counts) -> None:
        super().__init__()
        self._counts = counts

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = op(*args, **(kwargs or {})), op.overloadpacket.__name__
        first = result[0] if isinstance(result, list | tuple) else result
        is_view = torch.is_tensor(args[0]) and first.untyped_storage() is args[0].untyped_storage()
        if name.endswith("_") or not (is_view or "empty" in name):
            self._counts.launches[name] += 1
        if (not is_view or name in ("add_", "addmm_")) and first.nbytes > _CACHED_BYTES:
            self._counts.spilled_bytes += 2 * first.nbytes
        if name in _WEIGHT_ARGUMENT:
            weight, kind = args[_WEIGHT_ARGUMENT[name]], str(result.dtype).removeprefix("torch.")
            num_rows = result.numel() // result.shape[1 if name == "conv2d" else -1]
            is_tf32 = name == "conv2d" and kind == "float32"
            self._counts.flops["tf32" if is_tf32 else kind] += 2 * num_rows * weight.numel()
            self._counts.num_bytes += weight.nbytes
        elif name == "scaled_dot_product_attention":
            self._counts.num_bytes += args[1].nbytes + args[2].nbytes
        return result


@torch.inference_mode()  # Here an operator such as rms_norm is seen whole, as a GPU runs it.
def count(step: Callable[[], object]) -> Counts:
    counts = Counts()

    def launch(name: str, *_: Any, **__: Any) -> None:
        counts.launches[f"fused {name}"] += 1

    with mock.patch.object(fused, "launch", launch), _Counting(counts):
        step()
    return counts


def count_talker(shape: str, batch: int) -> Counts:
    """By arithmetic, in bfloat16, since vLLM runs it. Ten kernels a layer are assumed."""
    talker = SHAPES[shape]["talker"]
    layers, head = talker["num_hidden_layers"], talker["head_dim"]
    queries, keys = head * talker["num_attention_heads"], head * talker["num_key_value_heads"]
    weights = (
        layers * talker["hidden_size"] * (2 * (queries + keys) + 3 * talker["intermediate_size"])
    )
    cached = batch * TALKER_POSITIONS * layers * 2 * keys
    flops = Counter(bfloat16=2 * batch * weights)
    return Counts(Counter(assumed=10 * layers), flops, 2 * (weights + cached))
