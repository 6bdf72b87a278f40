"""The way to wetext's grammars. Importing wetext loads them, so that waits until it is needed."""

from collections.abc import Callable
from functools import cache, lru_cache

import regex

# wetext raises on some symbols, and its time grows with length.
_SAFE = regex.compile(r"[A-Za-z0-9.,/+-]{1,30}")


@cache
def _normalize() -> Callable[..., str]:
    from wetext import Normalizer

    normalize: Callable[..., str] = Normalizer().normalize
    return normalize


@lru_cache(maxsize=4096)
def read(text: str, language: str) -> str | None:
    """None where the library has no whole reading."""
    if not _SAFE.fullmatch(text):
        return None
    normalize = _normalize()
    try:
        said = normalize(text, lang=language)
    except Exception:  # Its errors have no common type, and may quote the text.
        return None
    return " ".join(said.split()) if said and not regex.search(r"\d", said) else None


def preload() -> None:
    for number in range(100):
        read(str(number), "en")
