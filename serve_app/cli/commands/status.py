"""firstword status"""

import contextlib
import json
import time
from typing import Any

import click

from serve_app.cli.common import print_table
from serve_app.cli.http import call, url_options

_COLUMNS = "stage id model node pid streams rtf breaker version runs_on"
_REFRESH_S = 1


@click.command()
@url_options
@click.option("--json", "as_json", is_flag=True, help="Print what /v1/status answers.")
@click.option("--watch", is_flag=True, help="Refresh every second, until Ctrl-C.")
def status(url: str, ca_file: str | None, as_json: bool, watch: bool) -> None:
    """Show the replicas, their load, and how many more listeners fit."""

    def fetch() -> dict[str, Any]:
        return call(url, ca_file, "/v1/status", "replicas")

    answer = fetch()
    if not watch:
        click.echo(json.dumps(answer, indent=2)) if as_json else _show(answer)
        return
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            try:
                answer, trouble = fetch(), ""
            except click.ClickException as error:  # A router may be restarting.
                trouble = error.message
            if as_json:
                click.echo(json.dumps({"error": trouble} if trouble else answer))
            else:
                click.clear()
                click.echo(f"{url} at {time.strftime('%X')}\n")
                click.echo(trouble) if trouble else _show(answer)
            time.sleep(_REFRESH_S)


def _show(answer: dict[str, Any]) -> None:
    columns = _COLUMNS.split()
    rows = [  # An older server lacks the later columns.
        [*(row.get(column, "") for column in columns), "draining" * row["draining"]]
        for row in answer["replicas"]
    ]
    print_table([[*(column.upper() for column in columns), ""], *rows])
    for name, room in answer.get("listener_room", {}).items():
        click.echo(f"Model {name}: room for {room} more listener{'s' * (room != 1)}")
    for model in answer["models"]:
        if model["degraded"] or model["breaker"] != "closed":
            state = f"its breaker is {model['breaker']}" + "; it is degraded" * model["degraded"]
            click.echo(f"Model {model['name']} {model['version']}: {state}")
