"""Stops what leaks from a call to espeak: 1.7 kB of memory, and state that changes the next."""

import ctypes
import functools
import sys
from typing import Any

_GEORGIAN_AND_ARMENIAN = "და եւ"


@functools.cache
def plug() -> None:
    from piper import espeakbridge

    bridge: Any = espeakbridge
    # Choosing a voice leaks, and Piper does it for every text.
    bridge.set_voice = functools.lru_cache(maxsize=1)(bridge.set_voice)
    get_phonemes = bridge.get_phonemes

    def get_phonemes_and_free(text: str) -> list[Any]:
        clauses: list[Any] = get_phonemes(text)
        control = [(text, None)]  # Held by its list alone, as each clause should be.
        for index in range(len(clauses)):
            if sys.getrefcount(clauses[index]) == sys.getrefcount(control[0]) + 1:
                ctypes.pythonapi.Py_DecRef(ctypes.py_object(clauses[index]))
        return clauses

    def get_phonemes_and_forget(text: str) -> list[Any]:
        clauses = get_phonemes_and_free(text)
        # It keeps the last dot of "so..", and would say it first. It also keeps the grammar of
        # the last foreign words, marked "(en)", until words of another language come.
        has_switched = any("(" in phonemes for phonemes, *_ in clauses)
        get_phonemes_and_free(_GEORGIAN_AND_ARMENIAN if has_switched else " ")
        return clauses

    bridge.get_phonemes = get_phonemes_and_forget
