"""firstword keys"""

from pathlib import Path
from typing import Any

import click

from serve_app.cli.common import print_table
from serve_app.errors import nearest
from serve_app.files import editing

_file_argument = click.argument("file", type=click.Path(dir_okay=False, path_type=Path))


@click.group()
def keys() -> None:
    """Edit the file that auth.keys_file names. Routers follow it within a second."""


@keys.command()
@_file_argument
@click.argument("name")
@click.option("--max-streams", type=click.IntRange(1), help="Utterances at once, per router.")
@click.option("--chars-per-minute", type=click.IntRange(1), help="Per router.")
@click.option("--priority", type=click.Choice(["interactive", "batch"]), default="interactive")
@click.option("--admin", is_flag=True, help="It may promote and roll back.")
def add(file: Path, name: str, **limits: Any) -> None:
    """Make a key and print it. FILE keeps only its hash."""
    from serve_app.access.keys import Key, digest, new_secret, read_keys, write_keys

    secret = new_secret()
    with editing(file):
        known = read_keys(file) if file.exists() else []
        if not name or name in [key.name for key in known]:
            raise click.ClickException(f"a key needs a name of its own, and {name!r} is not one")
        write_keys(file, [*known, Key(name=name, sha256=digest(secret), **limits)])
    click.echo(secret)


@keys.command()
@_file_argument
@click.argument("name")
def remove(file: Path, name: str) -> None:
    """Revoke a key. Its open utterances finish."""
    from serve_app.access.keys import read_keys, write_keys

    with editing(file):
        known = {key.name: key for key in read_keys(file)}
        if known.pop(name, None) is None:
            similar = nearest(name, known)
            raise click.ClickException(f"{file} has no key {name!r}; nearest: {similar}")
        write_keys(file, list(known.values()))


@keys.command("list")
@_file_argument
def list_keys(file: Path) -> None:
    """Show each key's name and limits."""
    from serve_app.access.keys import read_keys

    rows = [
        (
            key.name,
            key.priority + ", admin" * key.admin,
            key.max_streams or "-",
            key.chars_per_minute or "-",
        )
        for key in read_keys(file)
    ]
    print_table([("NAME", "PRIORITY", "MAX STREAMS", "CHARS PER MINUTE"), *rows])
