"""Finds each word's phonemes among those of its sentence."""

from collections.abc import Sequence
from itertools import accumulate

from rapidfuzz.distance import Levenshtein

Span = tuple[int, int]


def find_words(alone: Sequence[list[str]], together: list[str]) -> list[Span]:
    """`alone` are the words' phonemes, each said by itself. Together they change, and may fuse."""
    joined = [phoneme for word in alone for phoneme in (*word, " ")]
    places = [len(together)] * (len(joined) + 1)
    for edit in Levenshtein.opcodes(joined, together):
        for index in range(edit.src_start, edit.src_end):
            places[index] = min(edit.dest_start + index - edit.src_start, edit.dest_end)
    spaces = [places[end - 1] for end in accumulate(len(word) + 1 for word in alone)]
    return [
        _without_marks(together, start, end)
        for start, end in zip([0, *spaces], [*spaces[:-1], len(together)], strict=False)
    ][: len(alone)]


def _without_marks(phonemes: list[str], start: int, end: int) -> Span:
    sounds = [index for index in range(start, end) if phonemes[index] not in " .,;:!?-\"'()"]
    return (sounds[0], sounds[-1] + 1) if sounds else (end, end)
