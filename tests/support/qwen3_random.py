"""The code predictor and the codec with random weights made in memory, using torch alone."""

import math

import torch

from serve_app.models.qwen3.codec import Codec
from serve_app.models.qwen3.config import CodecConfig, Config, Sampling, parse
from serve_app.models.qwen3.predictor import FramePredictor
from serve_app.models.runtime.weights import Weights
from tests.support.qwen3_shapes import codec_config, model_config


def draw(name, shape):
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


def random_predictor(shape, num_slots, device="cpu", dtype="float32", num_codes=16):
    config = model_config(shape)
    talker = config["talker_config"]
    talker["num_code_groups"] = num_codes
    own, width, name = (
        talker["code_predictor_config"],
        talker["hidden_size"],
        "talker.code_predictor",
    )
    shapes = {
        "talker.model.codec_embedding.weight": (3072, width),
        "talker.codec_head.weight": (3072, width),
        **_with_bias(f"{name}.small_to_mtp_projection", own["hidden_size"], width),
        **_transformer(f"{name}.model", own, has_head_norms=True),
    }
    for index in range(num_codes - 1):
        shapes[f"{name}.model.codec_embedding.{index}.weight"] = (2048, width)
        shapes[f"{name}.lm_head.{index}.weight"] = (2048, own["hidden_size"])
    weights = _weights(shapes, device, dtype)
    return FramePredictor(parse(Config, config).talker_config, Sampling(), weights, num_slots)


def random_codec(shape, num_slots, device="cpu", dtype="float32"):
    return Codec(*random_codec_parts(shape, device, dtype), num_slots)


def random_codec_parts(shape, device="cpu", dtype="float32"):
    config = codec_config(shape)
    own = config["decoder_config"]
    code, latent, width = own["codebook_dim"], own["latent_dim"], own["decoder_dim"]
    shapes = _transformer("pre_transformer", own, has_head_norms=False)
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
    named = {f"decoder.{name}": shape for name, shape in shapes.items()}
    return parse(CodecConfig, config).decoder_config, _weights(named, device, dtype)


def _weights(shapes, device, dtype):
    torch.manual_seed(0)
    if str(device) == "meta":
        tensors = {name: torch.empty(shape, device=device) for name, shape in shapes.items()}
    else:
        tensors = {name: draw(name, shape) for name, shape in shapes.items()}
    return Weights(tensors, torch.device(device), dtype, "random weights")


def _with_bias(name, *shape):
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def _snake(name, width):
    return {f"{name}.alpha": (width,), f"{name}.beta": (width,)}


def _transformer(name, config, has_head_norms):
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
