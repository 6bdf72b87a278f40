"""The LM engine on the model runner that vLLM uses on a GPU, against the torch backbone.

TRITON_INTERPRET=1 VLLM_USE_V2_MODEL_RUNNER=1 python -m tests.rehearsal.v2_runner
"""

import numpy as np
import torch
from triton.backends import backends

from serve_app.gpu_check.model import Model
from serve_app.gpu_check.stand_ins import TokenPerWord
from serve_app.models.base import EngineOptions, Input, StreamSpec
from serve_app.models.qwen3.lm_engine import LmEngine
from serve_app.text.chunks import Chunk
from tests.support.backbones import CONFIGS, WIDTH, backbone_of, reference_model

MODEL = Model("tiny-wide")
# Who steps: streams join, pause and come back, and the second is dropped once and replayed.
TURNS = ([0], [0, 1], [2, 1], [1], [0, 2], [3, 1, 0], [0, 1, 2, 3])


def frames_on(backbone):
    weights = MODEL.lm_weights(torch.device("cpu"), "float32")
    options = EngineOptions(max_streams=4, backbone=backbone)
    engine = LmEngine(MODEL.config, MODEL.sampling, TokenPerWord(), weights, options)
    streams = [engine.open(StreamSpec("ryan", "en", seed=seed)) for seed in range(4)]
    for number, stream in enumerate(streams):
        stream.push(Input([Chunk("one two three four five six")], end=number % 2 == 1))
    for turn, numbers in enumerate(TURNS):
        assert len(engine.step({streams[number]: 1 for number in numbers})) == len(numbers)
        if turn == 3 and backbone == "vllm":
            engine._drop(streams[1])
    if backbone == "vllm":
        assert engine.backbone._engine.vllm_config.use_v2_model_runner
    return np.concatenate([frame for stream in streams for frame in stream.frames])


def states_on(kind, architecture):
    """Running slots take several positions, as interleaved text makes them."""
    backbone = backbone_of(reference_model(architecture), kind)
    rng = torch.Generator().manual_seed(0)
    steps = [([2], [3]), ([2, 0], [1, 2]), ([0, 2], [6, 1]), ([2], [4]), ([0, 2], [1, 1])]
    with torch.inference_mode():
        return [backbone.step(*s, torch.randn(sum(s[1]), WIDTH, generator=rng)) for s in steps]


if __name__ == "__main__":
    backends["cpu"] = backends["nvidia"]  # vLLM looks for one, which the interpreter does not use.
    expected, found = frames_on("torch"), frames_on("vllm")
    np.testing.assert_array_equal(found, expected)
    print(f"The V2 runner gave the same {len(found)} frames as the torch backbone")
    for name in CONFIGS:
        both = states_on("vllm", name), states_on("torch", name)
        torch.testing.assert_close(*both, atol=2e-4, rtol=0)
        print(f"It gave the same states for {name}")
