"""The records of one run, and their summary."""

import dataclasses
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from serve_app.bench.record import Record
from serve_app.bench.workload import Workload

_MAX_LAG_MS = 20


def spread_ms(times_s: Iterable[float | None]) -> dict[str, float] | None:
    values = [1000 * value for value in times_s if value is not None]
    ranks = {"p50": 50, "p90": 90, "p99": 99, "max": 100}
    if not values:
        return None
    return {name: round(float(np.percentile(values, rank)), 1) for name, rank in ranks.items()}


@dataclass
class Report:
    workload: Workload
    records: list[Record]
    elapsed_s: float = 0.0
    cpu_s: float | None = None
    lags_s: list[float] = field(default_factory=list)

    @property
    def heard(self) -> list[Record]:
        return [record for record in self.records if record.packets and not record.error]

    def summary(self) -> dict[str, Any]:
        """A figure that was not measured is left out."""
        records, heard = self.records, self.heard
        errors = Counter(r.error for r in records if r.error and not r.was_refused)
        underruns = [record.underruns_s for record in heard]
        num_packets, num_late = sum(len(r.packets) for r in heard), sum(map(len, underruns))
        audio_s = sum(record.audio_s for record in records)
        cost = self.cpu_s / audio_s if self.cpu_s is not None and audio_s else None
        lag_ms = spread_ms(self.lags_s)
        figures = {
            "workload": self._describe(),
            "utterances": len(records),
            "heard": len(heard),
            "refusals": sum(record.was_refused for record in records),
            "errors": dict(errors),
            "first_audio_from": "first token" if self.workload.tokens_per_s else "request",
            "first_audio_ms": spread_ms(record.first_audio_s for record in heard),
            "text_wait_ms": spread_ms(record.text_wait_s for record in heard),
            "gaps": sum(len(record.gaps_s) for record in heard),
            "gap_ms": spread_ms(gap for record in heard for gap in record.gaps_s),
            "underruns": num_late,
            "underrun_ms": spread_ms(gap for gaps in underruns for gap in gaps),
            "with_underrun": sum(map(bool, underruns)),
            "packets": num_packets,
            "on_time_share": round(1 - num_late / num_packets, 5) if num_packets else None,
            "cancelled": sum(record.cancel_s is not None for record in heard),
            "cancel_to_silence_ms": spread_ms(record.cancel_to_silence_s for record in heard),
            "audio_s": round(audio_s, 3),
            "unheard_audio_s": round(sum(record.unheard_s for record in heard), 3),
            "cpu_s_per_audio_s": None if cost is None else round(cost, 5),
            "elapsed_s": round(self.elapsed_s, 3),
            "loop_lag_ms": lag_ms,
            "warnings": [],
        }
        if lag_ms and lag_ms["p99"] > _MAX_LAG_MS:
            figures["warnings"] = [
                f"the generator ran {lag_ms['p99']:.0f} ms late at p99, so it may be the "
                "bottleneck: give it a core of its own"
            ]
        return {name: value for name, value in figures.items() if value is not None}

    def _describe(self) -> dict[str, Any]:
        told = dataclasses.asdict(self.workload) | {"texts": len(self.workload.texts)}
        told["simulated_jitter_s"] = told.pop("jitter_s")
        del told["rate" if self.workload.listeners else "listeners"]
        return told
