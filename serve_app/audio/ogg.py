"""Ogg pages for Opus (RFC 3533, RFC 7845). FFmpeg's muxer would hold a page back."""

import struct
import zlib
from collections.abc import Sequence

_FIRST, _LAST = 2, 4
_SERIAL = 1
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
MAX_PACKETS = 40  # A page has 255 segments, and a packet takes six at most.


class OggOpus:
    def __init__(self, head: bytes) -> None:
        self._num_pages = 0
        vendor = b"Firstword"
        tags = b"OpusTags" + struct.pack("<I", len(vendor)) + vendor + bytes(4)
        self._unsent = self._page([head], 0, _FIRST) + self._page([tags], 0, 0)

    def page(self, packets: Sequence[bytes], end: int, is_last: bool) -> bytes:
        """`end` counts samples at 48 kHz, with the encoder's delay."""
        unsent, self._unsent = self._unsent, b""
        return unsent + self._page(packets, end, _LAST * is_last)

    def _page(self, packets: Sequence[bytes], end: int, flags: int) -> bytes:
        sizes = b"".join(b"\xff" * (len(p) // 255) + bytes([len(p) % 255]) for p in packets)
        head = b"OggS" + struct.pack("<BBqII", 0, flags, end, _SERIAL, self._num_pages)
        body = bytes([len(sizes)]) + sizes + b"".join(packets)
        self._num_pages += 1
        return head + _checksum(head + bytes(4) + body) + body


def _checksum(page: bytes) -> bytes:
    """Ogg's CRC is zlib's with every bit order reversed, and no inversion."""
    mirrored = zlib.crc32(page.translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return mirrored.to_bytes(4, "big").translate(_MIRRORED)
