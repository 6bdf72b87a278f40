"""One file holds both stages' weights. These are the names that its parts go by."""

from pathlib import Path

import torch

from serve_app.models.base import EngineOptions
from serve_app.models.runtime.device import claim_device
from serve_app.models.runtime.weights import Weights
from serve_app.models.vibevoice.config import WEIGHTS

LOWER, UPPER = "model.language_model", "model.tts_language_model"
INPUT_TYPES, CONNECTOR = "model.tts_input_types", "model.acoustic_connector"
HEAD, STOP = "model.prediction_head", "tts_eos_classifier"
DECODER = "model.acoustic_tokenizer.decoder"
LATENT_SCALE, LATENT_BIAS = "model.speech_scaling_factor", "model.speech_bias_factor"

# The upper stack takes no tokens. The encoder is unpublished, but the makers' code saves one.
_UNUSED = f"{UPPER}.embed_tokens.", "model.acoustic_tokenizer.encoder."
NOT_THE_LMS = (*_UNUSED, DECODER, LATENT_SCALE, LATENT_BIAS)
NOT_THE_DECODERS = (*_UNUSED, LOWER, UPPER, INPUT_TYPES, CONNECTOR, HEAD, STOP)


def load_weights(folder: Path, options: EngineOptions) -> Weights:
    return Weights.load(folder / WEIGHTS, *placement(options))


def placement(options: EngineOptions) -> tuple[torch.device, str]:
    """The device and the dtype. The weights come in bfloat16, which few CPUs are fast at."""
    is_cpu_default = options.dtype == "auto" and not options.gpu_share
    return claim_device(options), "float32" if is_cpu_default else options.dtype
