"""firstword detect"""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, BinaryIO, NoReturn

import click

from serve_app.errors import RequestError

if TYPE_CHECKING:
    from serve_app.audio.pcm import Samples

_MARKED, _UNMARKED, _UNKNOWN = 0, 1, 2


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option(
    "--raw",
    type=click.Choice(["s16le", "f32le", "mulaw", "alaw"], case_sensitive=False),
    help="The coding of a file with no header.",
)
@click.option("--sample-rate", type=click.IntRange(8000, 48000), help="Of a file with no header.")
def detect(file: BinaryIO, raw: str | None, sample_rate: int | None) -> None:
    """Look for the watermark in FILE. Exits with 0 if it is there, 1 if not, and 2 if unknown."""
    from serve_app.audio.recording import Headerless, mono_pieces, open_recording
    from serve_app.audio.watermark.detector import LEAST_S, PART_S, Detector

    if (raw is None) != (sample_rate is None):
        raise click.UsageError("--raw and --sample-rate go together")
    headerless = Headerless(raw, sample_rate) if raw and sample_rate else None
    try:
        with open_recording(file, headerless) as stream:
            found = Detector().examine(_gathered(mono_pieces(stream), PART_S))
    except RequestError as error:
        raise click.UsageError(f"{file.name}: {error.message}") from None
    score = f"(score {found.score:.2f})"
    if not found.sound_s:
        _answer(_UNKNOWN, "Cannot tell: the file is silent.")
    if not found.judged_s:
        lack = f"no {PART_S} s of it hold {LEAST_S} s of sound"
        _answer(_UNKNOWN, f"Cannot tell: the file is too short, or too sparse: {lack}.")
    if not found.marked_s:
        _answer(_UNMARKED, f"No watermark {score}.")
    if found.marked_s < found.judged_s:
        _answer(_MARKED, f"Watermark found in {found.marked_s:.0f} of {found.judged_s:.0f} s.")
    _answer(_MARKED, f"Watermark found {score}.")


def _answer(status: int, line: str) -> NoReturn:
    click.echo(line)
    raise SystemExit(status)


def _gathered(
    pieces: Iterable[tuple["Samples", int]], part_s: float
) -> Iterator[tuple["Samples", int]]:
    """So that hours of audio take little memory. A short end stays with the part before it."""
    import numpy as np

    held, count, rate = [], 0, 0
    for piece, rate in pieces:
        held.append(piece)
        if (count := count + len(piece)) >= 1.5 * part_s * rate:
            part, rest = np.split(np.concatenate(held), [round(part_s * rate)])
            held, count = [rest], len(rest)
            yield part, rate
    if held:
        yield np.concatenate(held), rate
