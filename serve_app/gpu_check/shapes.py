"""Config files of Qwen3-TTS checkpoints: the real layout and ids, at several sizes."""

from typing import Any

Json = dict[str, Any]
Sizes = tuple[int, int, int, int, int, int]  # Width, MLP, layers, heads, key heads and head size.

SAMPLE_RATE = 24_000
LANGUAGES = {
    "english": 2050, "german": 2053, "spanish": 2054, "chinese": 2055, "japanese": 2058,
    "french": 2061, "korean": 2064, "russian": 2069, "italian": 2070, "portuguese": 2071,
}  # fmt: skip
DIALECTS = {"sichuan_dialect": 2062, "beijing_dialect": 2074}
SPEAKERS = {
    "serena": 3066, "vivian": 3065, "uncle_fu": 3010, "ryan": 3061, "aiden": 2861,
    "ono_anna": 2873, "sohee": 2864, "eric": 2875, "dylan": 2878,
}  # fmt: skip
SPECIAL_TOKENS = {"<|endoftext|>": 151643, "<|im_start|>": 151644, "<|im_end|>": 151645}
ASSISTANT_TOKEN = 77091


def _transformer(
    hidden: int, mlp: int, layers: int, heads: int, kv_heads: int, head_dim: int
) -> Json:
    return {
        "hidden_size": hidden,
        "intermediate_size": mlp,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "head_dim": head_dim,
    }


def _shape(
    talker: Sizes,
    predictor: Sizes,
    text: int,
    codec: Sizes,
    codebook: int,
    latent: int,
    decoder: int,
) -> Json:
    widths = {"codebook_dim": codebook, "latent_dim": latent, "decoder_dim": decoder}
    return {
        "talker": _transformer(*talker) | {"text_hidden_size": text},
        "predictor": _transformer(*predictor),
        "codec": _transformer(*codec) | widths,
    }


_TINY_CODEC = ((32, 64, 2, 2, 2, 16), 16, 32, 64)
_REAL_CODEC = ((512, 1024, 8, 16, 16, 64), 512, 1024, 1536)
_REAL_PREDICTOR = (1024, 3072, 5, 16, 8, 128)
_REAL = ("0.6B", "1.7B")
SHAPES = {
    # As at 0.6B, the predictor has the talker's width; as at 1.7B, it is narrower.
    "tiny": _shape((64, 128, 2, 4, 2, 32), (64, 128, 2, 4, 2, 32), 48, *_TINY_CODEC),
    "tiny-wide": _shape((96, 128, 2, 4, 2, 32), (64, 128, 2, 4, 2, 32), 48, *_TINY_CODEC),
    # Half of 0.6B's widths and about half of its depths; the codec's convolutions a quarter.
    "mid": _shape(
        (512, 1536, 14, 8, 4, 128), (512, 1536, 3, 8, 4, 128), 256,
        (256, 512, 4, 8, 8, 64), 256, 256, 384,
    ),
    "0.6B": _shape((1024, 3072, 28, 16, 8, 128), _REAL_PREDICTOR, 2048, *_REAL_CODEC),
    "1.7B": _shape((2048, 6144, 28, 16, 8, 128), _REAL_PREDICTOR, 2048, *_REAL_CODEC),
}  # fmt: skip


def model_config(shape: str, kind: str = "custom_voice", size: str = "0b6") -> Json:
    common = {"rms_norm_eps": 1e-6, "rope_theta": 1_000_000, "num_code_groups": 16}
    is_custom = kind == "custom_voice"
    dialects = {"eric": "sichuan_dialect", "dylan": "beijing_dialect"}
    half = SHAPES[shape]["talker"]["head_dim"] // 2
    sections = [half - 2 * (half * 5 // 16), half * 5 // 16, half * 5 // 16]
    talker = {
        "code_predictor_config": SHAPES[shape]["predictor"] | common | {"vocab_size": 2048},
        "vocab_size": 3072,
        "text_vocab_size": 151_936,
        "rope_scaling": {"interleaved": True, "mrope_section": sections, "rope_type": "default"},
        "codec_pad_id": 2148,
        "codec_bos_id": 2149,
        "codec_eos_token_id": 2150,
        "codec_think_id": 2154,
        "codec_nothink_id": 2155,
        "codec_think_bos_id": 2156,
        "codec_think_eos_id": 2157,
        "codec_language_id": LANGUAGES | (DIALECTS if is_custom else {}),
        "spk_id": SPEAKERS if is_custom else {},
        "spk_is_dialect": {name: dialects.get(name, False) for name in SPEAKERS if is_custom},
    }
    speaker = {"enc_dim": SHAPES[shape]["talker"]["hidden_size"], "sample_rate": SAMPLE_RATE}
    if shape not in _REAL:
        speaker |= {"enc_channels": [32, 32, 32, 32, 96]}
    return {
        **({"speaker_encoder_config": speaker} if kind == "base" else {}),
        "model_type": "qwen3_tts",
        "tokenizer_type": "qwen3_tts_tokenizer_12hz",
        "tts_model_type": kind,
        "tts_model_size": size,
        "transformers_version": "4.57.3",
        "assistant_token_id": ASSISTANT_TOKEN,
        "im_start_token_id": SPECIAL_TOKENS["<|im_start|>"],
        "im_end_token_id": SPECIAL_TOKENS["<|im_end|>"],
        "tts_pad_token_id": 151671,
        "tts_bos_token_id": 151672,
        "tts_eos_token_id": 151673,
        "talker_config": SHAPES[shape]["talker"] | common | talker,
    }


def codec_config(shape: str) -> Json:
    decoder = {
        "codebook_size": 2048,
        "num_quantizers": 16,
        "rms_norm_eps": 1e-5,
        "rope_theta": 10_000,
        "sliding_window": 72,
        "upsample_rates": [8, 5, 4, 3],
        "upsampling_ratios": [2, 2],
    }
    # The encoder is only for cloning, so all but the real shapes get a token one.
    small_encoder = _transformer(16, 16, 1, 2, 2, 8) | {
        "num_filters": 2,
        "upsample_groups": 16,
        "codebook_dim": 8,
        "vector_quantization_hidden_dimension": 8,
    }
    return {
        "model_type": "qwen3_tts_tokenizer_12hz",
        "input_sample_rate": SAMPLE_RATE,
        "output_sample_rate": SAMPLE_RATE,
        "decode_upsample_rate": 1920,
        "encode_downsample_rate": 1920,
        "decoder_config": SHAPES[shape]["codec"] | decoder,
        "encoder_config": {} if shape in _REAL else small_encoder,
    }
