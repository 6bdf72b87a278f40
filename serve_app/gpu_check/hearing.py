"""What listeners would have heard of the decoder's packets."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

_PLAYER_DELAY_S = 0.1


class Packet(NamedTuple):
    at: float
    num_frames: int
    is_last: bool


def summarize(
    arrivals: Sequence[float], heard: Mapping[int, Sequence[Packet]], frame_s: float
) -> str:
    """The first frame is often silent, and first audio is then the second."""
    delays = []
    for name, count in (("first", 1), ("second", 2)):
        times = {number: _time_of_frame(packets, count) for number, packets in heard.items()}
        if waits := [at - arrivals[number] for number, at in times.items() if at is not None]:
            median, p95 = 1000 * np.percentile(waits, [50, 95])
            delays.append(f"{name} frame p50 {median:.1f} ms, p95 {p95:.1f} ms")
    num_underruns = sum(has_underrun(packets, frame_s) for packets in heard.values())
    num_unheard = len(arrivals) - len(heard)
    counts = f"of {len(arrivals)}, {num_underruns} underran and {num_unheard} got no audio"
    return "; ".join([*delays, counts])


def has_underrun(packets: Sequence[Packet], frame_s: float) -> bool:
    """One that was never finished has."""
    runs_dry_at = packets[0].at + _PLAYER_DELAY_S
    for packet in packets:
        if packet.num_frames and packet.at > runs_dry_at:
            return True
        runs_dry_at += packet.num_frames * frame_s
    return not packets[-1].is_last


def _time_of_frame(packets: Sequence[Packet], count: int) -> float | None:
    for packet in packets:
        if (count := count - packet.num_frames) <= 0:
            return packet.at
    return None
