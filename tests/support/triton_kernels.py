"""Runs the fused kernels with no GPU. Triton picks its mode on import, hence a process for each.

TRITON_INTERPRET=1 python -m tests.support.triton_kernels interpret [SHAPE [DTYPE [CODES]]]
python -m tests.support.triton_kernels compile
"""

import itertools
import sys
from functools import partial

import torch

from serve_app.models.runtime import sampling
from serve_app.models.runtime.kernels import fused
from tests.support.backbones import CONFIGS, WIDTH, backbone_of, reference_model
from tests.support.qwen3_random import random_backbone, random_codec, random_predictor

POINTERS = {torch.float32: "*fp32", torch.bfloat16: "*bf16", torch.int64: "*i64"}
CARDS = {75: ["float32"], 89: ["bfloat16"], 90: ["bfloat16", "float32"]}


def interpret(shape="tiny-wide", dtype="float32", num_codes=4):
    """The start-up check as a GPU would run it. It compares every call with the plain one."""
    predictor = partial(random_predictor, num_slots=1, num_codes=int(num_codes))
    for build in (predictor, partial(random_codec, num_slots=1), random_backbone):
        model = build(shape, dtype=dtype)
        model.kernels.try_fused(model.trial_step)
        assert model.kernels.is_fused
    if dtype == "float32":
        fused_states, plain_states = interleaved(model), interleaved(random_backbone(shape))
        torch.testing.assert_close(fused_states, plain_states, atol=1e-4, rtol=0)

    for architecture in CONFIGS:  # With biases, and no head norms.
        other = backbone_of(reference_model(architecture), dtype=dtype)
        other.kernels.try_fused(
            partial(other.step, [0], [3], torch.randn(3, WIDTH).to(other._cache))
        )
        assert other.kernels.is_fused

    logits = torch.randn(1, 30).repeat(12, 1)
    logits[0], logits[1, 3:] = torch.nan, -torch.inf
    uniform = torch.linspace(1 - 1e-7, 0, 12)
    for top_p in (1.0, 0.7):
        arguments = logits, torch.full([12], 1.5), uniform, 6, top_p
        found = fused.sample(*arguments)
        assert 0 <= found[0] < 30 and torch.equal(found[1:], sampling.sample(*arguments)[1:])


def interleaved(backbone):
    """Padded steps of a prompt beside frames, in which a slot's blocks are not neighbours."""
    backbone._cache.fill_(torch.nan)
    backbone.use_graphs(lambda step, inputs: partial(step, *inputs))
    rng, width = torch.Generator().manual_seed(0), backbone._spec.config.hidden_size
    steps = [([2], [15]), ([2, 1], [1, 2]), ([1, 2, 0], [1, 1, 1])]
    return torch.cat(
        [backbone.step(*s, torch.randn(sum(s[1]), width, generator=rng)) for s in steps]
    )


def kind_of(argument):
    if argument is None:
        return "constexpr"
    return POINTERS[argument.dtype] if torch.is_tensor(argument) else "i32"


def launches(shape, dtype):
    """Every variant that a step launches."""
    variants = set()

    def launch(name, grid, *arguments, **constants):
        variants.add((name, tuple(map(kind_of, arguments)), tuple(constants.items())))

    fused.launch = launch
    for build in (
        partial(random_predictor, num_slots=1),
        partial(random_codec, num_slots=1),
        random_backbone,
    ):
        model = build(shape, device="meta", dtype=dtype)
        model.kernels.use(is_fused=True)
        model.trial_step()
    for architecture in CONFIGS:
        model = backbone_of(reference_model(architecture), device="meta", dtype=dtype)
        model.kernels.use(is_fused=True)
        model.trial_step()
    return variants


def compile_for_cards():
    """Down to machine code, and within each card's shared memory."""
    import triton
    from triton.backends.compiler import GPUTarget

    from serve_app.models.runtime.kernels import triton_kernels

    for card, dtypes in CARDS.items():
        variants = set().union(
            *itertools.starmap(launches, itertools.product(("0.6B", "1.7B"), dtypes))
        )
        assert {name for name, *_ in variants} == {
            name for name in vars(triton_kernels) if name[0] != "_" and name not in ("tl", "triton")
        }
        for name, kinds, constants in sorted(variants):
            kernel, values = getattr(triton_kernels, name), dict(constants)
            types = dict(zip(kernel.arg_names, [*kinds, *["constexpr"] * len(values)], strict=True))
            values |= {name: None for name in types if types[name] == "constexpr"} | values
            # As a launch says of tensors from torch's allocator.
            aligned = {(i,): [["tt.divisibility", 16]] for i, k in enumerate(kinds) if "*" in k}
            source = triton.compiler.ASTSource(kernel, types, values, aligned)
            compiled = triton.compile(source, GPUTarget("cuda", card, 32))
            assert compiled.asm["cubin"] and compiled.metadata.shared <= 48 * 1024
        print(f"Triton {triton.__version__} compiled {len(variants)} kernels for sm_{card}")


if __name__ == "__main__":
    {"interpret": interpret, "compile": compile_for_cards}[sys.argv[1]](*sys.argv[2:])
