"""Traces each captured step whole, at the real shape, as a GPU would run it with Triton's kernels.

python -m tests.rehearsal.full_graphs
A read on the host, or control flow that depends on a value, breaks a trace as it would a graph.
"""

import torch

from serve_app.gpu_check.model import Model
from serve_app.gpu_check.random_weights import lm_tensors
from serve_app.gpu_check.shapes import model_config
from serve_app.gpu_check.stand_ins import TokenPerWord
from serve_app.models.base import EngineOptions
from serve_app.models.qwen3.lm_engine import LmEngine
from serve_app.models.runtime.backbones import build
from serve_app.models.runtime.kernels import fused
from serve_app.models.runtime.weights import Weights
from tests.support.qwen3_random import random_codec

BATCH = 3


@torch.no_grad()
def main():
    fused.launch = lambda *_, **__: None
    build.allowed_bytes = lambda _: 50 * 2**30
    meta, model = torch.device("meta"), Model("1.7B")
    sizes = lm_tensors(model_config(model.source)["talker_config"])
    tensors = {name: torch.empty(size, device=meta) for name, size in sizes.items()}
    weights, options = (
        Weights(tensors, meta, "bfloat16", ""),
        EngineOptions(1, 0, 8, backbone="torch"),
    )
    lm = LmEngine(model.config, model.sampling, TokenPerWord(), weights, options)
    codec = random_codec(model.source, 8, meta)
    for part in (lm.backbone, lm.predictor, codec):
        part.kernels.use(is_fused=True)
    ids, hidden = (
        torch.zeros(BATCH, 16, dtype=torch.long, device=meta),
        lm.predictor.frame_embedding,
    )
    for step, *inputs in (
        (lm.next_inputs, ids[:, :2]),
        (lm.backbone.forward, ids[:, :3], hidden[:BATCH].clone()),
        (lm.predictor.step, ids[:, :2], hidden[:BATCH].clone()),
        (codec.step, ids[:, 0], ids[:, None]),
    ):
        assert len(torch.compile(step, fullgraph=True, backend="eager")(*inputs)) == BATCH
        print(f"{step.__qualname__} is one graph")


if __name__ == "__main__":
    main()
