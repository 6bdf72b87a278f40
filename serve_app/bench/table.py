"""Summaries side by side, a column for each."""

from collections.abc import Sequence
from typing import Any

_SPREAD = "{p50:.0f}, {p90:.0f}, {p99:.0f} ms"
_ROWS = (
    ("Utterances", "utterances", "{}"),
    ("Refusals", "refusals", "{}"),
    ("Errors", "errors", ""),
    ("First audio p50, p90, p99, from the {first_audio_from}", "first_audio_ms", _SPREAD),
    ("  of that, waiting for text", "text_wait_ms", _SPREAD),
    ("Gaps", "gaps", "{}"),
    ("Underruns", "underruns", "{}"),
    ("  longest", "underrun_ms", "{max:.0f} ms"),
    ("Packets", "packets", "{}"),
    ("  on time", "on_time_share", "{:.2%}"),
    ("Cancelled", "cancelled", "{}"),
    ("  cancel to silence p50, p90, p99", "cancel_to_silence_ms", _SPREAD),
    ("Audio received", "audio_s", "{:.1f} s"),
    ("  never heard", "unheard_audio_s", "{:.1f} s"),
    ("CPU seconds per audio second", "cpu_s_per_audio_s", "{:.4f}"),
    ("Generator's lag p99", "loop_lag_ms", "{p99:.0f} ms"),
)


def table(summaries: Sequence[dict[str, Any]]) -> list[list[str]]:
    rows = [["LOAD", *(_load(summary["workload"]) for summary in summaries)]]
    for label, key, form in _ROWS:
        if any(key in summary for summary in summaries):
            cells = (_cell(summary.get(key), form) for summary in summaries)
            rows.append([label.format(**summaries[0]), *cells])
    if jitter_s := summaries[0]["workload"]["simulated_jitter_s"]:
        rows.append(["Simulated jitter, mean", *[f"{1000 * jitter_s:g} ms"] * len(summaries)])
    return rows


def _load(workload: dict[str, Any]) -> str:
    return f"{workload['rate']:.3g}/s" if "rate" in workload else f"{workload['listeners']} at once"


def _cell(value: Any, form: str) -> str:
    if value is None:
        return "-"
    if not form:
        return ", ".join(f"{count} {code}" for code, count in value.items()) or "0"
    return form.format(**value) if isinstance(value, dict) else form.format(value)
