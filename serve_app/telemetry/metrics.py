"""This process's instruments, by their names in the catalog."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from opentelemetry.metrics import Meter, NoOpMeter, Observation

from serve_app.telemetry.catalog import CATALOG, PREFIX
from serve_app.telemetry.histograms import Histogram

Reading = tuple[str, float, Mapping[str, str]]  # A gauge's name, value and labels.


class Metrics:
    def __init__(self) -> None:
        self.bind(NoOpMeter(""), {})

    def bind(self, meter: Meter, own_labels: Mapping[str, str]) -> None:
        self._own = dict(own_labels)
        self._readings: list[Reading] = []
        self._histograms: dict[tuple[object, ...], Histogram] = {}
        self._instruments: dict[str, Any] = {}
        for name, metric in CATALOG.items():
            common: dict[str, Any] = {"name": PREFIX + name, "description": metric.help}
            if metric.kind == "counter":
                self._instruments[name] = meter.create_counter(**common)
            elif metric.kind == "gauge":
                meter.create_observable_gauge(**common, callbacks=[partial(self._read, name)])

    @property
    def replica(self) -> str:
        """This process's id, once telemetry has started."""
        return self._own.get("replica", "")

    def count(self, name: str, amount: float = 1, /, **labels: str) -> None:
        self._instruments[name].add(amount, self._own | labels)

    def observe(self, name: str, value: float, /, **labels: str) -> None:
        self.histogram(name, **labels).observe(value)

    def histogram(self, name: str, /, **labels: str) -> Histogram:
        """One series, for whoever observes it often."""
        key = (name, *sorted(labels.items()))
        if key not in self._histograms:
            self._histograms[key] = Histogram(name, self._own | labels)
        return self._histograms[key]

    def histograms(self) -> list[Histogram]:
        return list(self._histograms.values())

    def set_gauges(self, readings: Iterable[Reading]) -> None:
        """All at once, so that exporters' threads never look at live state."""
        self._readings = list(readings)

    def _read(self, wanted: str, options: object) -> list[Observation]:
        return [
            Observation(value, {**self._own, **labels})
            for name, value, labels in self._readings
            if name == wanted
        ]


metrics = Metrics()
