"""Speakers and languages: from the API's names to the talker's ids."""

from serve_app.models.qwen3.config import TalkerConfig

AUTO = "auto"
NO_SPEAKER = "default"  # The one voice of a checkpoint without built-in speakers.
SCRIPTS = ("Latin", "Cyrillic", "Han", "Hiragana", "Katakana", "Hangul")

_LANGUAGES = {
    "en": "english",
    "zh": "chinese",
    "de": "german",
    "es": "spanish",
    "fr": "french",
    "it": "italian",
    "ja": "japanese",
    "ko": "korean",
    "pt": "portuguese",
    "ru": "russian",
}
_NATIVE_LANGUAGES = {
    **dict.fromkeys(("ryan", "aiden"), "en"),
    **dict.fromkeys(("vivian", "serena", "uncle_fu", "dylan", "eric"), "zh"),
    "ono_anna": "ja",
    "sohee": "ko",
}


def language_tags(config: TalkerConfig) -> tuple[str, ...]:
    return (*(tag for tag, name in _LANGUAGES.items() if name in config.codec_language_id), AUTO)


def voice_languages(config: TalkerConfig) -> dict[str, str]:
    speakers = config.spk_id or {NO_SPEAKER: 0}
    known = {name: tag for name, tag in _NATIVE_LANGUAGES.items() if name in speakers}
    tags = language_tags(config)
    return {name: known[name] if known.get(name) in tags else AUTO for name in [*known, *speakers]}


def speaker_id(config: TalkerConfig, voice: str) -> int | None:
    return config.spk_id[voice] if config.spk_id else None


def language_id(config: TalkerConfig, voice: str, language: str) -> int | None:
    dialect = (config.spk_is_dialect or {}).get(voice)
    if isinstance(dialect, str) and language in ("zh", AUTO):
        return config.codec_language_id[dialect]
    return None if language == AUTO else config.codec_language_id[_LANGUAGES[language]]
