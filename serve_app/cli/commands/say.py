"""firstword say"""

import itertools
import os
import sys
import wave
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import click

from firstword import Speech
from firstword.v1 import speech_pb2 as pb
from serve_app.cli.common import Server, connect, server_options, settings_options
from serve_app.cli.text_source import read_pieces
from serve_app.text.words import NOTHING_TO_SAY, is_speakable


@click.command()
@click.argument("text", required=False)
@click.option("--file", type=click.File("rb"), help="Speak this file.")
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path))
@server_options
@click.option("--model", metavar="NAME_OR_DIR")
@click.option("--voice")
@click.option("--language", help="BCP 47.")
@click.option("--style", help="neutral, friendly, alert, or an instruction if the model takes one.")
@click.option("--speed", type=click.FloatRange(0.5, 2))
@click.option("--volume", type=click.FloatRange(0.1, 2))
@click.option("--normalize/--no-normalize", default=None, help="Write numbers out. On by default.")
@click.option("--seed", type=click.IntRange(0, 2**64 - 1))
@click.option("--temperature", type=click.FloatRange(0, 2))
@settings_options
def say(
    text: str | None,
    file: BinaryIO | None,
    output: Path,
    server: Server,
    model: str | None,
    config: Path | None,
    assignments: tuple[str, ...],
    **options: Any,
) -> None:
    """Speak TEXT into a WAV file. A TEXT of - streams standard input as it arrives."""
    source = _text_source(text, file)
    if not os.access(output if output.exists() else output.parent, os.W_OK):
        raise click.ClickException(f"cannot write {output}: no such folder, or no permission")
    with (
        connect(server, model, config, assignments) as (client, served_model),
        # A pipe may hold a whole file, or an LLM's first tokens.
        client.speak(source, model=served_model, text_arrival="unspecified", **options) as speech,
    ):
        _write_wav(speech, output)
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


def _write_wav(speech: Speech, output: Path) -> None:
    packets = iter(speech)
    first = next(packets, b"")  # A refused request leaves the file as it was.
    assert speech.started is not None
    try:
        with output.open("wb") as file, wave.open(file, "wb") as wav:
            wav.setparams((1, 2, speech.started.sample_rate, 0, "NONE", ""))
            for packet in itertools.chain([first], packets):
                wav.writeframes(packet)
    except OSError as error:
        raise click.ClickException(f"cannot write {output}: {error.strerror}") from None


def _report(done: pb.Done, output: Path) -> None:
    timing = done.first_packet
    parts = {
        "text": timing.text_ms,
        "queue": timing.queue_ms,
        "lm": timing.lm_ms,
        "decode": timing.decode_ms,
        "transport": timing.transport_ms,
    }
    click.echo(f"Wrote {done.audio_ms / 1000:.1f} s of speech to {output}")
    breakdown = ", ".join(f"{name} {ms:.1f}" for name, ms in parts.items())
    click.echo(f"First packet after {sum(parts.values()):.1f} ms: {breakdown}")
    if done.reason == pb.Done.REASON_TRUNCATED:
        click.echo(
            "firstword: the model overran its budget, and the speech was truncated", err=True
        )
