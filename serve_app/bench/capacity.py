"""The most listeners at once for which 99% of utterances have no underrun."""

import dataclasses
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from serve_app.bench.report import Report
from serve_app.bench.workload import Workload

_CLEAN_SHARE = 0.99
_RESOLUTION = 0.05


@dataclass
class Capacity:
    listeners: int
    limited_by: str  # Only "underruns" or "errors" make it a capacity; the rest make it a floor.
    trials: list[Report]

    def summary(self) -> dict[str, Any]:
        trials = [trial.summary() for trial in self.trials]
        return {"listeners": self.listeners, "limited_by": self.limited_by, "trials": trials}


def fault(report: Report) -> str | None:
    """What spoilt the most utterances, if too many were."""
    counts = {
        "underruns": sum(bool(record.underruns_s) for record in report.heard),
        "refusals": sum(record.was_refused for record in report.records),
        "errors": sum(bool(r.error) and not r.was_refused for r in report.records),
    }
    clean = len(report.records) - sum(counts.values())
    return (
        None if clean >= _CLEAN_SHARE * len(report.records) else max(counts, key=counts.__getitem__)
    )


async def find_capacity(
    measure: Callable[[Workload], Awaitable[Report]], workload: Workload, most: int
) -> Capacity:
    """Doubles the listeners until they suffer, then bisects to within 5%."""
    found, too_many = Capacity(0, "max_listeners", []), None
    while found.listeners < most:
        good = found.listeners
        if too_many is not None and too_many - good <= max(1, _RESOLUTION * good):
            break
        count = min(most, max(1, 2 * good)) if too_many is None else (good + too_many) // 2
        found.trials.append(await measure(dataclasses.replace(workload, listeners=count)))
        if cause := fault(found.trials[-1]):
            too_many, found.limited_by = count, cause
        else:
            found.listeners = count
    return found
