"""Plots of one or more servers' reports against the load."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from serve_app.bench.report import Report
from serve_app.errors import SetupError

_SUFFIXES = (".png", ".svg", ".pdf")
_OTHER_FIELDS = {
    "gap_ms": "Gaps at p99 (ms)",
    "cancel_to_silence_ms": "Cancel to silence at p99 (ms)",
    "cpu_s_per_audio_s": "CPU seconds per audio second",
}


def check_can_plot(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise SetupError(f"a plot's name must end in one of {', '.join(_SUFFIXES)}")
    try:
        import matplotlib  # noqa: F401
    except ImportError:
        raise SetupError("plots need matplotlib: install firstword[bench]") from None


def plot(curves: Mapping[str, Sequence[Report]], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.ticker import LogFormatter

    figure = Figure(figsize=(12, 6.6), layout="constrained")
    spread, latency, faults, *others = figure.subplots(2, 3).flat
    for index, unsorted in enumerate(curves.values()):
        reports, color = sorted(unsorted, key=_load), f"C{index}"
        loads, summaries = [_load(r) for r in reports], [r.summary() for r in reports]
        for number, report in enumerate(reports, 1):
            if times := [1000 * record.first_audio_s for record in report.heard]:
                spread.ecdf(times, color=color, alpha=number / len(reports))
        for rank, style in (("p50", ":"), ("p90", "--"), ("p99", "-")):
            times = [s.get("first_audio_ms", {}).get(rank, math.nan) for s in summaries]
            latency.plot(loads, times, f"o{style}", color=color, label=rank)
        for label, style, counts in (
            ("underrun", "o-", [s["with_underrun"] for s in summaries]),
            ("refused or failed", "x--", [s["utterances"] - s["heard"] for s in summaries]),
        ):
            shares = [
                100 * n / max(1, len(r.records)) for n, r in zip(counts, reports, strict=True)
            ]
            faults.plot(loads, shares, style, color=color, label=label, clip_on=False)
        for axes, field in zip(others, _OTHER_FIELDS, strict=True):
            found = [summary.get(field, math.nan) for summary in summaries]
            values = [value["p99"] if isinstance(value, dict) else value for value in found]
            if not all(map(math.isnan, values)):
                axes.plot(loads, values, "o-", color=color, clip_on=False)
    workload = reports[0].workload
    load = "Listeners at once" if workload.listeners else "Utterances a second"
    spread.set(xlabel="First audio (ms)", ylabel="Share (darker: more load)", xscale="log")
    spread.xaxis.set_major_formatter(LogFormatter())
    spread.xaxis.set_minor_formatter(LogFormatter())
    latency.set(xlabel=load, ylabel="First audio (ms)", ylim=(0, None))
    faults.set(xlabel=load, ylabel="Utterances (%)", ylim=(0, max(1, faults.get_ylim()[1])))
    for axes, label in zip(others, _OTHER_FIELDS.values(), strict=True):
        axes.set(xlabel=load, ylabel=label, ylim=(0, None), xlim=latency.get_xlim())
        if not axes.lines:
            axes.text(0.5, 0.5, "None", ha="center", transform=axes.transAxes)
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    for axes in (latency, faults):
        styles = {line.get_label(): line.get_linestyle() for line in axes.lines}
        axes.legend([Line2D([], [], color="gray", ls=ls) for ls in styles.values()], styles)
    colors = [Line2D([], [], color=f"C{index}", lw=4) for index in range(len(curves))]
    figure.legend(colors, curves, loc="outside lower center", ncols=len(curves))
    if workload.jitter_s:
        figure.suptitle(f"With simulated jitter of {1000 * workload.jitter_s:g} ms")
    figure.savefig(path, dpi=110)


def _load(report: Report) -> float:
    return report.workload.listeners or report.workload.rate
