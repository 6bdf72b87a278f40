"""firstword normalize"""

import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import click

from serve_app.cli.common import read_settings, settings_options
from serve_app.cli.text_source import read_pieces
from serve_app.config import Settings


@click.command()
@click.option(
    "--language",
    help="BCP 47, or auto. Default: the text's, or English; with --phonemes, the voice's.",
)
@click.option("--phonemes", is_flag=True, help="Print the phonemes that the voice gets.")
@click.option("--model", metavar="NAME_OR_DIR", help="For --phonemes. Default: the first served.")
@settings_options
def normalize(
    language: str | None,
    phonemes: bool,
    model: str | None,
    config: Path | None,
    assignments: tuple[str, ...],
) -> None:
    """Print how each line of standard input would be said. Needs no cluster."""
    from serve_app.text.cleaner import clean
    from serve_app.text.reader import say

    if model and not phonemes:
        raise click.UsageError("--model needs --phonemes")
    settings = read_settings(config, assignments, [model] if model else [])
    show = _phoneme_reader(settings, language) if phonemes else None
    for line in _lines(read_pieces(sys.stdin.fileno(), "standard input")):
        if show:
            click.echo(show(line))
        else:
            click.echo(say(clean(line), language or "auto-en", settings.text.lexicon))


def _phoneme_reader(settings: Settings, language: str | None) -> Callable[[str], str]:
    from serve_app.models.registry import locate
    from serve_app.text.chunker import Chunker
    from serve_app.text.chunks import Chunk

    family, path = locate(settings.models[0].source, settings.models[0].revision)
    card, text = family.read_card(path), settings.text
    if not (card.takes_phonemes and (show := family.load_phonemizer(path))):
        raise click.ClickException(f"model {card.name} takes no phonemes: leave out --phonemes")

    def read(line: str) -> str:
        chunker = Chunker(
            card.text_mode.chunking.starting_with(text.first_chunk_words),
            min(text.segment_s, card.text_mode.longest_segment_s),
            language or next(iter(card.voices.values())),
            text.lexicon,
            takes_phonemes=True,
        )
        releases = chunker.push(line) + chunker.flush()
        return show([chunk for chunk in releases if isinstance(chunk, Chunk)])

    return read


def _lines(pieces: Iterable[str]) -> Iterator[str]:
    held = ""
    for piece in pieces:
        *lines, held = (held + piece).split("\n")
        yield from (line.removesuffix("\r") for line in lines)
    if held:
        yield held
