"""firstword say"""

import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

import click

from firstword import Speech
from firstword.v1 import speech_pb2 as pb
from serve_app.cli.common import Server, connect, server_options, settings_options
from serve_app.cli.output import (
    AUDIO_KINDS,
    STANDARD_OUTPUT,
    audio_kind,
    check_distinct,
    check_writable,
    writing,
)
from serve_app.cli.progress import Progress
from serve_app.cli.text_source import read_pieces
from serve_app.text.words import NOTHING_TO_SAY, is_speakable

_FILE = click.Path(dir_okay=False, allow_dash=True, path_type=Path)


@click.command()
@click.argument("text", required=False)
@click.option("--file", type=click.File("rb"), help="Speak this file.")
@click.option("-o", "--output", required=True, type=_FILE, help="Or - for standard output.")
@click.option(
    "--format",
    "form",
    type=click.Choice(list(AUDIO_KINDS), case_sensitive=False),
    help="[default: the output's extension, or else wav]",
)
@click.option("--captions", multiple=True, type=_FILE, help="Write a .srt or .vtt file too.")
@server_options
@click.option("--model", metavar="NAME_OR_DIR")
@click.option("--voice")
@click.option("--language", help="BCP 47.")
@click.option("--style", help="neutral, friendly, alert, or an instruction if the model takes one.")
@click.option("--speed", type=click.FloatRange(0.5, 2))
@click.option("--volume", type=click.FloatRange(0.1, 2))
@click.option("--loudness", type=click.FloatRange(-40, -10), help="A target in LUFS, such as -19.")
@click.option("--normalize/--no-normalize", default=None, help="Write numbers out. On by default.")
@click.option("--seed", type=click.IntRange(0, 2**64 - 1))
@click.option("--temperature", type=click.FloatRange(0, 2))
@settings_options
def say(
    text: str | None,
    file: BinaryIO | None,
    output: Path,
    form: str | None,
    captions: tuple[Path, ...],
    server: Server,
    model: str | None,
    config: Path | None,
    assignments: tuple[str, ...],
    **options: Any,
) -> None:
    """Speak TEXT into an audio file. A TEXT of - streams standard input as it arrives."""
    from serve_app.cli.captions import SUFFIXES, render

    source, kind = _text_source(text, file), audio_kind(output, form)
    if any(path.suffix.lower() not in SUFFIXES for path in captions):
        raise click.UsageError(f"--captions takes a name that ends in {' or '.join(SUFFIXES)}")
    for path in (output, *captions):
        check_writable(path)
    check_distinct([output, *captions, *([Path(file.name)] if file else [])])
    pieces = [source] if isinstance(source, str) else []
    source = source if pieces else _keeping(source, pieces)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that no part of a file is left.
    # A pipe may hold a whole file, or an LLM's first tokens.
    options |= {"text_arrival": "unspecified", "word_timings": True}
    with (
        connect(server, model, config, assignments) as (client, served_model),
        client.speak(source, model=served_model, **options) as speech,
        closing(Progress(source if isinstance(source, str) else None)) as progress,
    ):
        words = _record(speech, output, kind, progress)
    for path in captions:
        with writing(path) as out:
            out.write(render(words, "".join(pieces), path.suffix.lower()).encode())
    assert speech.done is not None
    _report(speech.done, output)


def _text_source(text: str | None, file: BinaryIO | None) -> str | Iterable[str]:
    if (text is None) == (file is None):
        raise click.UsageError("give one of TEXT, --file FILE, or - for standard input")
    if text == "-":
        return read_pieces(sys.stdin.fileno(), "standard input")
    whole = "".join(read_pieces(file.fileno(), file.name)) if file else text or ""
    if any("\ud800" <= char <= "\udfff" for char in whole):  # How Python passes bad bytes.
        raise click.ClickException("TEXT is not valid UTF-8")
    if not is_speakable(whole):
        raise click.ClickException(NOTHING_TO_SAY)
    return whole


def _keeping(pieces: Iterable[str], kept: list[str]) -> Iterator[str]:
    for piece in pieces:
        kept.append(piece)
        yield piece


def _record(speech: Speech, output: Path, kind: str, progress: Progress) -> list[pb.Word]:
    """It is encoded here, since only PCM can be resumed and only a file can state its length."""
    from serve_app.audio.files import start_file

    events, words = speech.events(), list[pb.Word]()
    first = next(events)
    with writing(output) as file, start_file(file, kind, first.started.sample_rate) as audio:
        for event in events:
            audio.write(event.audio.data)
            words += event.words.words
            progress.note(event)
    return words


def _report(done: pb.Done, output: Path) -> None:
    timing = done.first_packet
    parts = {
        "text": timing.text_ms,
        "queue": timing.queue_ms,
        "lm": timing.lm_ms,
        "decode": timing.decode_ms,
        "transport": timing.transport_ms,
    }
    is_piped = str(output) in (STANDARD_OUTPUT, "/dev/stdout")
    where = "standard output" if is_piped else output
    click.echo(f"Wrote {done.audio_ms / 1000:.1f} s of speech to {where}", err=is_piped)
    breakdown = ", ".join(f"{name} {ms:.1f}" for name, ms in parts.items())
    click.echo(f"First packet after {sum(parts.values()):.1f} ms: {breakdown}", err=is_piped)
    if done.reason == pb.Done.REASON_TRUNCATED:
        click.echo(
            "firstword: the model overran its budget, and the speech was truncated", err=True
        )
