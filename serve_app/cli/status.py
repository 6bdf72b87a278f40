"""firstword status"""

import http.client
import json
import ssl
import urllib.parse
import urllib.request

import click

from serve_app.cli.common import ca_file_option, print_table
from serve_app.errors import first_line

_COLUMNS = ("stage", "id", "model", "node", "pid", "streams", "rtf", "breaker")


@click.command()
@click.option("--url", default="http://127.0.0.1:8000", show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print what /v1/status answers.")
@ca_file_option
def status(url: str, as_json: bool, ca_file: str | None) -> None:
    """Show the replicas and their load."""
    try:
        base = url.rstrip("/") if "://" in url else f"http://{url.rstrip('/')}"
        is_local = urllib.parse.urlsplit(base).hostname in ("127.0.0.1", "localhost", "::1")
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({} if is_local else None),
            urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=ca_file)),
        )
        with opener.open(f"{base}/v1/status", timeout=5) as response:
            answer = json.load(response)
        rows = [[replica[column] for column in _COLUMNS] for replica in answer["replicas"]]
    except (OSError, ValueError, KeyError, TypeError, http.client.HTTPException) as error:
        cause = getattr(error, "reason", None) or first_line(error)
        raise click.ClickException(f"no Firstword cluster answers at {url}: {cause}") from None
    if as_json:
        click.echo(json.dumps(answer, indent=2))
    else:
        print_table([[column.upper() for column in _COLUMNS], *rows])
