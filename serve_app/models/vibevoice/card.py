"""The model's card. A voice's name starts with the makers' code for its language."""

from collections.abc import Iterable

from serve_app.models.base import DecoderShape, ModelCard
from serve_app.models.vibevoice.config import DECODER_STEP_FRAMES, FRAME_DTYPE, SAMPLE_RATE, Config

_MAKERS_DEFAULT = "en-Carter_man"
_LANGUAGES = {"jp": "ja", "kr": "ko", "sp": "es"} | {
    code: code for code in ("de", "fr", "it", "nl", "pl", "pt")
}
_SCRIPTS = {"ja": ("Han", "Hiragana", "Katakana"), "ko": ("Hangul",)}


def card_for(name: str, config: Config, voice_names: Iterable[str]) -> ModelCard:
    names = sorted(voice_names, key=lambda own: (own != _MAKERS_DEFAULT, own[:3] != "en-", own))
    voices = {own: _LANGUAGES.get(own.partition("-")[0], "en") for own in names}
    languages = tuple(dict.fromkeys(voices.values()))
    decoder = config.decoder
    return ModelCard(
        name=name,
        sample_rate=SAMPLE_RATE,
        samples_per_frame=decoder.samples_per_frame,
        frame_bytes=decoder.latent_size * FRAME_DTYPE.itemsize,
        voices=voices,
        languages=languages,
        decoder=DecoderShape(
            context_frames=decoder.context_frames, step_frames=DECODER_STEP_FRAMES
        ),
        scripts=("Latin", *(script for tag in languages for script in _SCRIPTS.get(tag, ()))),
        wants_watermark=True,
        can_use_gpu=True,
        lm_reads_frames=True,
    )
