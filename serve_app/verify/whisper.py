"""Transcribes English with Whisper, on the CPU so that the GPU stays with the model under test."""

import soxr

from serve_app.audio.pcm import Samples
from serve_app.errors import SetupError, first_line

_SAMPLE_RATE = 16_000
_MAX_TOKENS_PER_S = 8  # Twice what fast speech needs; on noise Whisper would go on and on.


class Whisper:
    def __init__(self, name: str) -> None:
        try:
            import torch  # noqa: F401
            import transformers
        except ImportError as error:
            raise SetupError(
                f"verify needs {error.name}: install Firstword with its [verify] extra"
            ) from None
        transformers.logging.set_verbosity_error()
        try:
            self._processor = transformers.WhisperProcessor.from_pretrained(name)
            self._model = transformers.WhisperForConditionalGeneration.from_pretrained(name).eval()
        except (OSError, ValueError) as error:
            raise SetupError(f"cannot load Whisper {name}: {first_line(error)}") from None

    def transcribe(self, samples: Samples, sample_rate: int) -> str:
        audio = soxr.resample(samples, sample_rate, _SAMPLE_RATE)
        features = self._processor(audio, sampling_rate=_SAMPLE_RATE, return_tensors="pt")
        is_multilingual = getattr(self._model.generation_config, "is_multilingual", False)
        tokens = self._model.generate(
            features.input_features,
            max_new_tokens=round(_MAX_TOKENS_PER_S * min(1 + len(samples) / sample_rate, 30)),
            **({"language": "en", "task": "transcribe"} if is_multilingual else {}),
        )
        return str(self._processor.batch_decode(tokens, skip_special_tokens=True)[0]).strip()
