"""Stops two leaks in piper-tts's bridge to espeak, which together lose 1.7 kB a call."""

import ctypes
import functools
import sys
from typing import Any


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

    bridge.get_phonemes = get_phonemes_and_free
