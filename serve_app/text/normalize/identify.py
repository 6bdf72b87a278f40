"""Tells apart the languages in Latin script that have rules here."""

from functools import cache
from typing import Any

_LANGUAGES = ("en", "es", "fr", "de", "pt", "it")


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages(_LANGUAGES)
    return identifier


def identify(words: list[str], least_chance: float) -> str | None:
    if not words:
        return None
    language, chance = _identifier().classify(f" {' '.join(words).lower()} ")
    return str(language) if chance >= least_chance else None
