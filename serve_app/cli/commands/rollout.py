"""firstword rollout"""

import json
import urllib.parse

import click

from serve_app.cli.common import api_key_option, print_table
from serve_app.cli.http import call, url_options

_STATES = {"promote": "promoted", "rollback": "rolled_back", "resume": "canary"}
_COLUMNS = ("role", "version", "share", "utterances", "error_rate", "first_packet_p99_ms", "mos")


@click.command()
@click.argument("action", type=click.Choice(["show", *_STATES]), default="show")
@click.argument("model", required=False)
@url_options
@api_key_option
@click.option("--json", "as_json", is_flag=True, help="Print what /v1/rollouts answers.")
def rollout(
    action: str,
    model: str | None,
    url: str,
    ca_file: str | None,
    api_key: str | None,
    as_json: bool,
) -> None:
    """Show the canaries; or promote, roll back or resume MODEL's, or the only one."""
    answer = call(url, ca_file, "/v1/rollouts", "rollouts")
    names = [entry["model"] for entry in answer["rollouts"]]
    if model not in [None, *names] or (action != "show" and not model and len(names) != 1):
        raise click.ClickException(
            f"name a model that has a canary: {', '.join(names) or 'none has'}"
        )
    if action != "show":
        path = f"/v1/rollouts/{urllib.parse.quote(model or names[0])}?state={_STATES[action]}"
        answer = call(url, ca_file, path, "rollouts", "PUT", api_key or "")
    entries = [entry for entry in answer["rollouts"] if model in (None, entry["model"])]
    if as_json:
        click.echo(json.dumps({"rollouts": entries}, indent=2))
        return
    if not entries:
        click.echo("No model has a canary.")
    for entry in entries:
        why = f" at {entry['decided_at']}: {entry['reason']}" if entry["reason"] else ""
        click.echo(f"{entry['model']} is {entry['state'].replace('_', ' ')}{why}")
        rows = [["-" if v[key] is None else v[key] for key in _COLUMNS] for v in entry["versions"]]
        print_table([[column.upper() for column in _COLUMNS], *rows])
