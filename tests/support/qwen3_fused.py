"""Runs the fused kernels with no GPU. Triton picks its mode on import, hence a process for each.

TRITON_INTERPRET=1 python -m tests.support.qwen3_fused interpret [SHAPE [DTYPE [CODES]]]
python -m tests.support.qwen3_fused compile [SHAPE [DTYPE]]
"""

import sys
from functools import partial

import torch

from serve_app.models.runtime import sampling
from serve_app.models.runtime.kernels import fused
from tests.support.qwen3_random import random_codec, random_predictor

POINTERS = {torch.float32: "*fp32", torch.bfloat16: "*bf16", torch.int64: "*i64"}


def interpret(shape="tiny-wide", dtype="float32", num_codes=4):
    """The start-up check as a GPU would run it. It compares every call with the plain one."""
    for build in (partial(random_predictor, num_codes=int(num_codes)), random_codec):
        model = build(shape, 1, "cpu", dtype)
        model.kernels.try_fused(model.trial_step)
        assert model.kernels.is_fused

    logits = torch.randn(1, 30).repeat(12, 1)
    logits[0], logits[1, 3:] = torch.nan, -torch.inf
    uniform = torch.linspace(1 - 1e-7, 0, 12)
    for top_p in (1.0, 0.7):
        arguments = logits, torch.full([12], 1.5), uniform, 6, top_p
        found = fused.sample(*arguments)
        assert 0 <= found[0] < 30 and torch.equal(found[1:], sampling.sample(*arguments)[1:])


def compile_for_h100(shape="0.6B", dtype="bfloat16"):
    """Every variant that a step launches, down to machine code."""
    import triton
    from triton.backends.compiler import GPUTarget

    from serve_app.models.runtime.kernels import triton_kernels

    variants = set()

    def launch(name, grid, *arguments, **constants):
        kinds = tuple(POINTERS[a.dtype] if torch.is_tensor(a) else "i32" for a in arguments)
        variants.add((name, kinds, tuple(constants.items())))

    fused.launch = launch
    for model in (random_predictor(shape, 1, "meta", dtype), random_codec(shape, 1, "meta")):
        model.kernels.use(is_fused=True)
        model.trial_step()
    for name, kinds, constants in sorted(variants):
        kernel, values = getattr(triton_kernels, name), dict(constants)
        types = [*kinds, *["constexpr"] * len(values)]
        source = triton.compiler.ASTSource(
            kernel, dict(zip(kernel.arg_names, types, strict=True)), values
        )
        binary = triton.compile(source, GPUTarget("cuda", 90, 32)).asm["cubin"]
        print(f"{name} {kinds[0]} {values}: {len(binary)} bytes")


if __name__ == "__main__":
    {"interpret": interpret, "compile": compile_for_h100}[sys.argv[1]](*sys.argv[2:])
