"""firstword phrases"""

from pathlib import Path
from typing import Any, BinaryIO

import click

from serve_app.cli.common import Server, connect, server_options, settings_options
from serve_app.cli.text_source import read_pieces
from serve_app.text.words import is_speakable


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("-o", "--output", required=True, type=click.Path(file_okay=False, path_type=Path))
@server_options
@click.option("--model", metavar="NAME_OR_DIR")
@click.option("--voice")
@click.option("--language", help="BCP 47.")
@click.option("--style", help="An instruction, for a model that takes one.")
@settings_options
def phrases(
    file: BinaryIO,
    output: Path,
    server: Server,
    model: str | None,
    config: Path | None,
    assignments: tuple[str, ...],
    **options: Any,
) -> None:
    """Speak each line of FILE into a phrase pack: a folder for fallback.phrases."""
    from serve_app.routing.phrases import PhrasePack

    lines = "".join(read_pieces(file.fileno(), file.name)).splitlines()
    if not (texts := [line.strip() for line in lines if is_speakable(line)]):
        raise click.ClickException(f"{file.name} has no line to speak")
    audio = {}
    with connect(server, model, config, assignments) as (client, served_model):
        for text in texts:
            with client.speak(text, model=served_model, **options) as speech:
                audio[text] = speech.read()
    assert speech.started
    try:
        PhrasePack(speech.started.voice, speech.started.sample_rate, audio).save(output)
    except OSError as error:
        raise click.ClickException(f"cannot write {output}: {error.strerror}") from None
    click.echo(f"Wrote {len(audio)} phrases to {output}")
