"""The fused kernels, in Triton's interpreter, and the start-up check that guards them."""

import importlib.util
import os
import subprocess
import sys

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from serve_app.models.runtime import sampling
from serve_app.models.runtime.kernels import fused, plain
from tests.support.qwen3_random import random_backbone, random_codec, random_predictor

PLAIN = {name: getattr(plain, name) for name in ("attend", "attend_paged", "gate", "snake")}
PLAIN["sample"] = sampling.sample


@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton")
def test_the_interpreted_kernels_equal_the_plain_operations():
    command = [sys.executable, "-m", "tests.support.triton_kernels", "interpret"]
    subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, check=True)


@pytest.mark.parametrize("wrong", [None, *PLAIN, "launch"])
def test_a_wrong_or_failing_kernel_leaves_the_plain_ones_in_use(wrong, monkeypatch):
    if wrong == "launch":
        monkeypatch.setattr(fused, "launch", lambda *_, **__: 1 / 0)
    else:
        for name, operation in PLAIN.items():
            monkeypatch.setattr(fused, name, operation)
    if wrong in PLAIN:
        monkeypatch.setattr(fused, wrong, lambda *inputs: PLAIN[wrong](*inputs).flip(-1))
    builders = {
        "snake": lambda: random_codec("tiny", 1),
        "attend_paged": lambda: random_backbone("tiny"),
    }
    model = builders.get(wrong, lambda: random_predictor("tiny", 1, num_codes=4))()
    model.kernels.try_fused(model.trial_step)
    assert model.kernels.is_fused == (wrong is None)
    assert model.trial_step().isfinite().all()


class Launches(TorchDispatchMode):
    """An operator that is no view is at least one kernel."""

    count = 0

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result, name = op(*args, **(kwargs or {})), op.overloadpacket.__name__
        first = result[0] if isinstance(result, list | tuple) else result
        is_view = torch.is_tensor(args[0]) and first.untyped_storage() is args[0].untyped_storage()
        self.count += name.endswith("_") or not (is_view or "empty" in name)
        return result


@torch.inference_mode()  # Here an operator such as rms_norm is seen whole, as a GPU runs it.
def test_the_fused_predictor_keeps_to_its_launches(monkeypatch):
    predictor, fused_launches = random_predictor("0.6B", 1, "meta", "bfloat16"), []
    monkeypatch.setattr(fused, "launch", lambda name, *_, **__: fused_launches.append(name))
    predictor.kernels.use(is_fused=True)
    inputs = torch.zeros(1, 2, dtype=torch.long, device="meta"), predictor.frame_embedding[:1]
    with Launches() as launches:
        predictor.step(*inputs)
    assert 500 < launches.count + len(fused_launches) < 560
