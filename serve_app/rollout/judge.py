"""Whether a canary has fallen behind the stable version."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from statistics import fmean, variance
from typing import Literal, get_args

import numpy as np

from serve_app.config import RolloutSettings

Kind = Literal["fault", "first_packet_s", "mos", "defect"]
Evidence = Mapping[str, list[float]]  # By kind.

_MAX_KEPT = 1000
_NOTICEABLE_S = 0.02
_STANDARD_ERRORS = 3  # The judge looks again every second, so chance gets many tries.


class Log:
    """One router's recent evidence on both versions."""

    def __init__(
        self, versions: Iterable[str], window_s: float, clock: Callable[[], float]
    ) -> None:
        self._window_s, self._clock = window_s, clock
        self._entries = {
            version: {kind: deque[tuple[float, float]](maxlen=_MAX_KEPT) for kind in get_args(Kind)}
            for version in versions
        }

    def add(self, version: str, kind: Kind, value: float) -> None:
        self._entries[version][kind].append((self._clock(), round(value, 4)))

    def values(self, version: str, kind: Kind) -> list[float]:
        # The same period for both, or the less busy one would remember a shared bad spell alone.
        full = [own[kind] for own in self._entries.values() if len(own[kind]) == _MAX_KEPT]
        since = max([self._clock() - self._window_s, *(entries[0][0] for entries in full)])
        return [value for at, value in self._entries[version][kind] if at >= since]

    def evidence(self, version: str) -> Evidence:
        return {kind: self.values(version, kind) for kind in get_args(Kind)}


def pooled(parts: Iterable[Evidence]) -> Evidence:
    parts = list(parts)
    return {kind: [value for part in parts for value in part[kind]] for kind in get_args(Kind)}


def summarize(evidence: Evidence) -> dict[str, float | None]:
    faults, waits, scores = evidence["fault"], evidence["first_packet_s"], evidence["mos"]
    return {
        "utterances": len(faults),
        "error_rate": round(fmean(faults), 4) if faults else None,
        "first_packet_p99_ms": round(1000 * _p99(waits)) if waits else None,
        "scores": len(scores),
        "mos": round(fmean(scores), 2) if scores else None,
    }


def find_fault(stable: Evidence, canary: Evidence, settings: RolloutSettings) -> str | None:
    """The reason to roll back, if there is one."""
    least = settings.min_bad
    if rates := _is_more_often(
        stable["fault"], canary["fault"], settings.max_extra_error_rate, least
    ):
        return f"faults in {rates} of utterances"
    old, new = stable["first_packet_s"], canary["first_packet_s"]
    if len(old) >= settings.min_utterances:
        limit_s = settings.max_latency_ratio * _p99(old) + _NOTICEABLE_S
        if sum(wait_s > limit_s for wait_s in new) >= least and _p99(new) > limit_s:
            return f"first-packet p99 of {1000 * _p99(new):.0f} against {1000 * _p99(old):.0f} ms"
    old, new = stable["mos"], canary["mos"]
    if min(len(old), len(new)) >= settings.min_scores:
        error = math.sqrt(variance(old) / len(old) + variance(new) / len(new))
        if fmean(old) - fmean(new) > max(settings.max_mos_drop, _STANDARD_ERRORS * error):
            return f"MOS of {fmean(new):.2f} against {fmean(old):.2f}"
        margin = settings.max_extra_defect_rate
        if rates := _is_more_often(stable["defect"], canary["defect"], margin, least):
            return f"defects in {rates} of clips"
    return None


def _is_more_often(old: list[float], new: list[float], margin: float, least: int) -> str | None:
    """Both rates, if the new one is higher by more than the margin and than chance."""
    if sum(new) < least:
        return None
    old_rate, new_rate = fmean(old) if old else 0, fmean(new)
    error = math.sqrt(old_rate * (1 - old_rate) / len(new))
    is_worse = new_rate - old_rate > max(margin, _STANDARD_ERRORS * error)
    return f"{new_rate:.1%} against {old_rate:.1%}" if is_worse else None


def _p99(values: list[float]) -> float:
    return float(np.percentile(values, 99))
