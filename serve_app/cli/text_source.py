"""Reads a file or a pipe as text, piece by piece as it arrives."""

import codecs
import os
from collections.abc import Iterator

import click

_BLOCK_BYTES = 64 * 1024


def read_pieces(descriptor: int, name: str) -> Iterator[str]:
    """UTF-8, or UTF-16 with a byte order mark. Unbuffered, so an exit never waits on its lock."""
    block = os.read(descriptor, _BLOCK_BYTES)
    if block in (b"\xff", b"\xfe"):  # Half of a byte order mark.
        block += os.read(descriptor, _BLOCK_BYTES)
    is_utf16 = block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    decoder = codecs.getincrementaldecoder("utf-16" if is_utf16 else "utf-8-sig")()
    try:
        while block:
            piece = decoder.decode(block)
            if "\0" in piece:  # UTF-16 without its mark passes for UTF-8, one letter a word.
                raise UnicodeError
            yield piece
            block = os.read(descriptor, _BLOCK_BYTES)
        decoder.decode(b"", final=True)
    except UnicodeError:
        raise click.ClickException(f"{name} is not UTF-8 text; save it as UTF-8") from None
