"""The policy for Serve's autoscaler. Serve applies the bounds and the delays."""

import math
from collections.abc import Collection
from typing import Any

METRIC = "pressure"  # See Admission.pressure.


def wanted_replicas(pressures: Collection[float], target_load: float, headroom: int) -> int:
    return max(1, math.ceil(sum(pressures) / target_load)) + headroom


class Policy:
    def __init__(self, target_load: float, headroom: int) -> None:
        self._target_load, self._headroom = target_load, headroom

    def __call__(self, context: Any) -> tuple[int, dict[str, Any]]:
        reports = (context.aggregated_metrics or {}).get(METRIC, {})
        pressures = [reports[key] for key in context.running_replicas if key in reports]
        wanted = wanted_replicas(pressures, self._target_load, self._headroom)
        # A replica that is starting, or has not reported, says nothing about being unneeded.
        if len(pressures) < context.current_num_replicas or not pressures:
            wanted = max(wanted, context.target_num_replicas)
        return wanted, {}
