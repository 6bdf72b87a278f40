"""Small transformers of each architecture, with random weights, and the same as backbones."""

import torch
import transformers

from serve_app.models.base import EngineOptions
from serve_app.models.runtime.backbones.build import plan_backbone, start_backbone
from serve_app.models.runtime.shape import TransformerConfig
from serve_app.models.runtime.weights import Weights

WIDTH, MAX_POSITIONS = 192, 200
CONFIGS = {  # Qwen2 has an odd number of heads to a key head, as the real one has.
    "qwen2": TransformerConfig(WIDTH, 80, 2, 3, 1, 64, 1e-6, 1e6),
    "gpt2": TransformerConfig(WIDTH, 80, 2, 3, 3, 64, 1e-5, 0),
}


def reference_model(architecture):
    own, rng = CONFIGS[architecture], torch.manual_seed(0)
    if architecture == "gpt2":
        sizes = {"n_embd": WIDTH, "n_inner": own.intermediate_size, "n_layer": 2, "n_head": 3}
        config = transformers.GPT2Config(
            vocab_size=8, bos_token_id=0, eos_token_id=0, n_positions=MAX_POSITIONS + 1, **sizes
        )
    else:
        config = transformers.Qwen2Config(vocab_size=8, **vars(own))
    model = transformers.AutoModel.from_config(config).eval().requires_grad_(False)
    for tensor in model.parameters():  # Biases start as zeros, and norms as ones.
        tensor += torch.randn(tensor.shape, generator=rng) * (0.3 if tensor.ndim == 1 else 0.08)
    return model


def backbone_of(model, kind="torch", device="cpu", dtype="float32", **planned):
    architecture = model.config.model_type
    tensors = {f"any.{name}": tensor for name, tensor in model.state_dict().items()}
    weights = Weights(tensors, torch.device("cpu"), dtype, "random weights")
    options = EngineOptions(max_streams=4, backbone=kind)
    planned |= {"architecture": architecture, "stream_step_positions": 6}
    spec = plan_backbone(CONFIGS[architecture], "any", MAX_POSITIONS, weights, options, **planned)
    return start_backbone(spec, weights.in_dtype(dtype, torch.device(device)), options)
