"""Where a command writes a file, and in which format."""

import contextlib
import os
import secrets
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import click

STANDARD_OUTPUT = "-"
AUDIO_KINDS = {"wav": "wav", "mp3": "mp3", "flac": "flac", "aac": "aac", "opus": "ogg_opus"}
_SAME_AS = {"ogg": "opus", "oga": "opus"}
_UNWRITABLE = (
    "3gp ac3 aif aifc aiff alaw amr ape au caf gsm m4a m4b mka mp2 mp4 mulaw pcm spx ulaw "
)
_UNWRITABLE += "weba webm wma wv"


def audio_kind(path: Path, asked: str | None) -> str:
    extension = asked or path.suffix.lower().removeprefix(".")
    if extension in _UNWRITABLE.split():
        raise click.UsageError(f"cannot write .{extension} files; choose {', '.join(AUDIO_KINDS)}")
    return AUDIO_KINDS.get(_SAME_AS.get(extension, extension), "wav")


def check_writable(path: Path) -> None:
    if str(path) != STANDARD_OUTPUT and not os.access(
        path if path.exists() else path.parent, os.W_OK
    ):
        raise click.ClickException(f"cannot write {path}: no such folder, or no permission")


@contextlib.contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A file gets its name only once it is whole. Pipes and devices are written as it goes."""
    try:
        if str(path) == STANDARD_OUTPUT:
            with open(sys.stdout.fileno(), "wb", buffering=0, closefd=False) as output:
                yield output
        elif path.exists() and not (path.is_file() and os.access(path.resolve().parent, os.W_OK)):
            with path.open("wb", buffering=0) as file, contextlib.ExitStack() as on_failure:
                if path.is_file():
                    on_failure.callback(file.truncate, 0)
                yield file
                on_failure.pop_all()
        else:
            with _replacing(path.resolve()) as file:
                yield file
    except OSError as error:
        raise click.ClickException(f"cannot write {path}: {error.strerror}") from None


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    scratch = path.with_name(f".firstword-{secrets.token_hex(4)}.part")
    try:
        with scratch.open("wb") as file:
            yield file
        if path.exists():
            scratch.chmod(path.stat().st_mode)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
