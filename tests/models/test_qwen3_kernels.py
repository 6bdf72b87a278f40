"""The fused kernels, in Triton's interpreter, and the start-up check that guards them."""

import importlib.util
import os
import subprocess
import sys

import pytest
import torch

from load_tests.qwen3_counts import count
from serve_app.models.runtime import sampling
from serve_app.models.runtime.kernels import fused, plain
from tests.support.qwen3_random import random_codec, random_predictor

PLAIN = {name: getattr(plain, name) for name in ("attend", "gate", "snake")}
PLAIN["sample"] = sampling.sample
    "attend": plain.attend,
    "gate": plain.gate,
    "snake": plain.snake,
    "sample": sampling.sample,
}


@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton")
def test_the_interpreted_kernels_equal_the_plain_operations():
    command = [sys.executable, "-m", "tests.support.qwen3_fused", "interpret"]
    subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, check=True)


@pytest.mark.parametrize("wrong", [None, *PLAIN, "launch"])
def test_a_wrong_or_failing_kernel_leaves_the_plain_ones_in_use(wrong, monkeypatch):
    if wrong == "launch":
        monkeypatch.setattr(fused, "launch", lambda *_, **__: 1 / 0)
    else:
        for name, operation in PLAIN.items():
            monkeypatch.setattr(fused, name, operation)
    if wrong in PLAIN:
        monkeypatch.setattr(fused, wrong, lambda *inputs: PLAIN[wrong](*inputs).flip(0))
    model = (
        random_codec("tiny", 1) if wrong == "snake" else random_predictor("tiny", 1, num_codes=4)
    )
    model.kernels.try_fused(model.trial_step)
    assert model.kernels.is_fused == (wrong is None)
    assert model.trial_step().isfinite().all()


def test_the_fused_predictor_keeps_to_its_launches_and_reads_nothing_on_the_host():
    predictor = random_predictor("0.6B", 1, "meta", "bfloat16")
    predictor.kernels.use(is_fused=True)
    assert count(predictor.trial_step).launches.total() < 560
    with pytest.raises(RuntimeError):
        count(lambda: torch.ones(1, device="meta").item())
