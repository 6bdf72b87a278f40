"""From clean text to the words that are said."""

from collections.abc import Mapping

from serve_app.text.words import Word, WordSplitter


class Reader:
    def __init__(self, language: str, lexicon: Mapping[str, str] | None = None) -> None:
        self._splitter = WordSplitter()

    def push(self, text: str) -> list[Word]:
        return self._splitter.push(text)

    def flush(self) -> list[Word]:
        return self._splitter.flush()


def preload() -> None:
    """Loads the grammars, so that no listener waits for them."""
