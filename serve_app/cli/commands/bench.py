"""firstword bench"""

import asyncio
import functools
import json
import os
from pathlib import Path
from typing import Any

import click

from serve_app.cli.common import api_key_option, print_table

_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)
_option = functools.partial(click.option, show_default=True)


@click.command()
@click.argument("url")
@_option("--rate", "rates", multiple=True, type=float, help="Utterances a second; repeatable.")
@_option("--duration", "duration_s", default=20.0, help="Seconds of arrivals, for each load.")
@_option("--seed", default=0)
@_option("--texts", "texts_file", type=click.File(encoding="utf-8-sig"), help="One to a line.")
@_option("--sentences", default=1, type=click.IntRange(1, 100), help="Texts to an utterance.")
@_option("--tokens-per-s", type=float, help="Write text as an LLM does: try 20, 50 and 200.")
@_option("--stall-share", default=0.02, help="Tokens followed by a stall of 0.2 to 1 s.")
@_option("--text-delay-ms", default=0.0, help="Open a stream this long before its first text.")
@_option("--cancel-share", default=0.0, help="Utterances cancelled in mid-speech.")
@_option("--report-playback", "reports_playback", is_flag=True, help="Send the buffer's level.")
@_option("--jitter-ms", default=0.0, help="Mean simulated delay of each received packet.")
@_option("--timeout", "timeout_s", default=15.0, help="Seconds without audio that are an error.")
@_option("--capacity", is_flag=True, help="Find the most listeners at once with no underruns.")
@_option("--max-listeners", default=256, type=click.IntRange(1, 10_000), help="For --capacity.")
@_option("--model", help="[default: tts-1 over HTTP, else the server's]")
@_option("--voice", help="[default: alloy over HTTP, else the model's]")
@api_key_option
@_option("--format", "response_format", default="pcm", type=click.Choice(["pcm", "wav"]))
@_option("--sample-rate", type=click.IntRange(1000, 384_000), help="[default: 24000 over HTTP]")
@_option("--pid", type=click.IntRange(1, 2**31 - 1), help="A local server, to count its CPU time.")
@_option("--json", "json_path", type=_FILE, help="Write every figure here.")
@_option("--plot", "plot_path", type=_FILE, help="Draw here: .png, .svg or .pdf.")
def bench(
    url: str,
    rates: tuple[float, ...],
    capacity: bool,
    max_listeners: int,
    json_path: Path | None,
    plot_path: Path | None,
    **options: Any,
) -> None:
    """Load the speech server at URL, and report what its listeners would hear.

    URL is http://HOST:PORT for any OpenAI-style server, or Firstword's ws://HOST:PORT/v1/stream or
    grpc://HOST:PORT. The rate is 1 unless given.
    """
    from serve_app.api.ports import allow_many_sockets
    from serve_app.bench.capacity import find_capacity
    from serve_app.bench.plot import check_can_plot, plot
    from serve_app.bench.report import Report
    from serve_app.bench.runner import door_for, run, shown
    from serve_app.bench.table import table
    from serve_app.bench.target import Target
    from serve_app.bench.workload import Workload

    names = ("model", "voice", "api_key", "response_format", "sample_rate", "pid")
    target = Target(url, **{name: options.pop(name) for name in names})
    shape = _workload_fields(options)
    workloads = [Workload(rate=rate, **shape) for rate in rates or ([] if capacity else [1.0])]
    door_for(target, Workload(**shape))
    for path in filter(None, (json_path, plot_path)):
        if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            raise click.ClickException(f"cannot write in the folder of {path}")
    if plot_path:
        check_can_plot(plot_path)
    allow_many_sockets()
    reports: list[Report] = []

    async def measure(workload: Workload) -> Report:
        reports.append(await run(target, workload, probes=not reports))
        load = f"{workload.listeners} at once" if workload.listeners else f"{workload.rate:g}/s"
        for warning in reports[-1].summary()["warnings"]:
            click.echo(f"Warning at {load}: {warning}", err=True)
        return reports[-1]

    async def measure_all() -> dict[str, Any]:
        result = {"url": shown(url), "runs": [(await measure(w)).summary() for w in workloads]}
        if not capacity:
            return result
        found = await find_capacity(measure, Workload(**shape), max_listeners)
        return result | {"capacity": found.summary()}

    result = asyncio.run(measure_all())
    if workloads:
        print_table(table(result["runs"]))
    if capacity:
        _print_capacity(result["capacity"])
    try:
        if json_path:
            json_path.write_text(json.dumps(result, indent=2) + "\n")
        if plot_path:
            plot({shown(url): reports[: len(workloads)] or reports}, plot_path)
    except OSError as error:
        raise click.ClickException(f"cannot write the results: {error}") from None
    if not any(report.heard for report in reports):
        raise click.ClickException("every utterance was refused or failed")


def _workload_fields(options: dict[str, Any]) -> dict[str, Any]:
    for name in ("text_delay", "jitter"):
        options[f"{name}_s"] = options.pop(f"{name}_ms") / 1000
    if file := options.pop("texts_file"):
        try:
            options["texts"] = tuple(line.strip() for line in file if line.strip())
        except UnicodeDecodeError:
            raise click.ClickException(f"{file.name} is not UTF-8") from None
    return options


def _print_capacity(found: dict[str, Any]) -> None:
    rows = [
        (
            trial["workload"]["listeners"],
            trial["utterances"],
            trial["with_underrun"],
            trial["utterances"] - trial["heard"],
            f"{trial['first_audio_ms']['p99']:.0f} ms" if trial["heard"] else "-",
        )
        for trial in found["trials"]
    ]
    header = ("LISTENERS", "UTTERANCES", "WITH UNDERRUN", "REFUSED OR FAILED", "FIRST AUDIO P99")
    print_table([header, *sorted(rows)])
    advice = {
        "max_listeners": "raise --max-listeners",
        "refusals": "turn admission off, or raise max_streams,",
    }
    if more := advice.get(found["limited_by"]):
        click.echo(f"Capacity: at least {found['listeners']}; {more} to find it")
    else:
        click.echo(f"Capacity: {found['listeners']}, limited by {found['limited_by']}")
