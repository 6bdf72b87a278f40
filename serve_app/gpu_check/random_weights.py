"""Random weights with the names and sizes of a checkpoint's. They are as fast as real ones."""

import math

import torch
from torch import Tensor

from serve_app.gpu_check.shapes import Json

Sizes = dict[str, tuple[int, ...]]  # By tensor name.


def draw_all(sizes: Sizes, dtype: torch.dtype = torch.float32) -> dict[str, Tensor]:
    torch.manual_seed(0)
    return {name: draw(name, shape).to(dtype) for name, shape in sizes.items()}


def draw(name: str, shape: tuple[int, ...]) -> Tensor:
    """Scaled so that every tensor matters and the signal, not a bias, reaches the output."""
    noise = torch.randn(shape)
    if name.endswith("cluster_usage"):
        return 1 + noise.abs()
    if name.endswith("norm.weight"):
        return 1 + 0.2 * noise
    if name.endswith((".scale", ".gamma")):
        return 0.4 + 0.1 * noise
    if name.endswith((".alpha", ".beta")):
        return 0.2 * noise + (1 if name.endswith(".beta") else 0)
    if len(shape) < 2:
        return 0.02 * noise
    if "embedding" in name:
        return noise.mul_(1 if "text" in name else 0.25)
    is_transposed = name.endswith(("block.1.conv.weight", ".0.0.conv.weight", ".1.0.conv.weight"))
    fan_in = 2 * shape[0] if is_transposed else math.prod(shape[1:])
    # The last one keeps the samples clear of the clamp.
    gain = 0.4 if "conv2.conv" in name else 0.1 if name.startswith("decoder.decoder.6") else 1
    return noise.mul_(gain / math.sqrt(fan_in))


def lm_tensors(talker: Json) -> Sizes:
    text, width = talker["text_hidden_size"], talker["hidden_size"]
    return {
        "talker.model.text_embedding.weight": (talker["text_vocab_size"], text),
        **_with_bias("talker.text_projection.linear_fc1", text, text),
        **_with_bias("talker.text_projection.linear_fc2", width, text),
        **transformer_tensors("talker.model", talker),
        **predictor_tensors(talker),
    }


def predictor_tensors(talker: Json) -> Sizes:
    own, width, name = (
        talker["code_predictor_config"],
        talker["hidden_size"],
        "talker.code_predictor",
    )
    shapes = {
        "talker.model.codec_embedding.weight": (3072, width),
        "talker.codec_head.weight": (3072, width),
        **_with_bias(f"{name}.small_to_mtp_projection", own["hidden_size"], width),
        **transformer_tensors(f"{name}.model", own),
    }
    for index in range(talker["num_code_groups"] - 1):
        shapes[f"{name}.model.codec_embedding.{index}.weight"] = (2048, width)
        shapes[f"{name}.lm_head.{index}.weight"] = (2048, own["hidden_size"])
    return shapes


def codec_tensors(own: Json) -> Sizes:
    """Of the decoder."""
    code, latent, width = own["codebook_dim"], own["latent_dim"], own["decoder_dim"]
    shapes = transformer_tensors("pre_transformer", own, has_head_norms=False)
    shapes |= _with_bias("pre_transformer.input_proj", own["hidden_size"], latent)
    shapes |= _with_bias("pre_transformer.output_proj", latent, own["hidden_size"])
    shapes |= _with_bias("pre_conv.conv", latent, code, 3)
    for name, count in (("quantizer.rvq_first", 1), ("quantizer.rvq_rest", 15)):
        shapes[f"{name}.input_proj.weight"] = (code // 2, code, 1)
        shapes[f"{name}.output_proj.weight"] = (code, code // 2, 1)
        for index in range(count):
            shapes[f"{name}.vq.layers.{index}._codebook.cluster_usage"] = (2048,)
            shapes[f"{name}.vq.layers.{index}._codebook.embedding_sum"] = (2048, code // 2)
    for name in ("upsample.0", "upsample.1"):
        shapes |= _with_bias(f"{name}.0.conv", latent, latent, 2)
        shapes |= _with_bias(f"{name}.1.dwconv.conv", latent, 1, 7)
        shapes |= _with_bias(f"{name}.1.norm", latent) | {f"{name}.1.gamma": (latent,)}
        shapes |= _with_bias(f"{name}.1.pwconv1", 4 * latent, latent)
        shapes |= _with_bias(f"{name}.1.pwconv2", latent, 4 * latent)
    shapes |= _with_bias("decoder.0.conv", width, latent, 7)
    for index, rate in enumerate(own["upsample_rates"], 1):
        block = f"decoder.{index}.block"
        shapes |= _snake(f"{block}.0", width)
        shapes[f"{block}.1.conv.weight"] = (width, width // 2, 2 * rate)
        width //= 2
        shapes[f"{block}.1.conv.bias"] = (width,)
        for unit in (f"{block}.2", f"{block}.3", f"{block}.4"):
            shapes |= _snake(f"{unit}.act1", width) | _snake(f"{unit}.act2", width)
            shapes |= _with_bias(f"{unit}.conv1.conv", width, width, 7)
            shapes |= _with_bias(f"{unit}.conv2.conv", width, width, 1)
    shapes |= _snake("decoder.5", width) | _with_bias("decoder.6.conv", 1, width, 7)
    return {f"decoder.{name}": shape for name, shape in shapes.items()}


def _with_bias(name: str, *shape: int) -> Sizes:
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def _snake(name: str, width: int) -> Sizes:
    return {f"{name}.alpha": (width,), f"{name}.beta": (width,)}


def transformer_tensors(name: str, config: Json, has_head_norms: bool = True) -> Sizes:
    hidden, mlp, head = config["hidden_size"], config["intermediate_size"], config["head_dim"]
    queries, keys = head * config["num_attention_heads"], head * config["num_key_value_heads"]
    layer = {
        "input_layernorm.weight": (hidden,),
        "post_attention_layernorm.weight": (hidden,),
        "self_attn.q_proj.weight": (queries, hidden),
        "self_attn.k_proj.weight": (keys, hidden),
        "self_attn.v_proj.weight": (keys, hidden),
        "self_attn.o_proj.weight": (hidden, queries),
        "mlp.gate_proj.weight": (mlp, hidden),
        "mlp.up_proj.weight": (mlp, hidden),
        "mlp.down_proj.weight": (hidden, mlp),
    }
    if has_head_norms:
        layer |= {"self_attn.q_norm.weight": (head,), "self_attn.k_norm.weight": (head,)}
    else:
        layer |= {"self_attn_layer_scale.scale": (hidden,), "mlp_layer_scale.scale": (hidden,)}
    return {f"{name}.norm.weight": (hidden,)} | {
        f"{name}.layers.{index}.{part}": shape
        for index in range(config["num_hidden_layers"])
        for part, shape in layer.items()
    }
