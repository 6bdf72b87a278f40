"""firstword normalize"""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from serve_app.cli.common import read_settings, settings_options
from serve_app.cli.text_source import read_pieces


@click.command()
@click.option(
    "--language", default="auto-en", help="BCP 47, or auto. Default: the text's, or English."
)
@settings_options
def normalize(language: str, config: Path | None, assignments: tuple[str, ...]) -> None:
    """Print how each line of standard input would be said. Needs no cluster."""
    from serve_app.text.cleaner import clean
    from serve_app.text.reader import say

    lexicon = read_settings(config, assignments).text.lexicon
    for line in _lines(read_pieces(sys.stdin.fileno(), "standard input")):
        click.echo(say(clean(line), language, lexicon))


def _lines(pieces: Iterable[str]) -> Iterator[str]:
    held = ""
    for piece in pieces:
        *lines, held = (held + piece).split("\n")
        yield from (line.removesuffix("\r") for line in lines)
    if held:
        yield held
