"""Where a command writes a file, and in which format."""

import contextlib
import fcntl
import io
import os
import secrets
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import click

STANDARD_OUTPUT = "-"
AUDIO_KINDS = {"wav": "wav", "mp3": "mp3", "flac": "flac", "aac": "aac", "opus": "ogg_opus"}
_SAME_AS = {"ogg": "opus", "oga": "opus"}
_UNWRITABLE = (
    "3gp ac3 aif aifc aiff alaw amr ape au caf g722 gsm m4a m4b m4r mka mkv mov mp2 mp4 mulaw "
    "pcm raw sln spx ulaw vox w64 weba webm wma wv"
)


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


def check_distinct(paths: Sequence[Path]) -> None:
    """So that no output replaces another, or the text."""
    files = [path.resolve() for path in paths if path.is_file() or not path.exists()]
    if twice := next((path for path in files if files.count(path) > 1), None):
        raise click.UsageError(f"{twice} is named twice, and would be overwritten")


class _StandardOutput(io.FileIO):
    def seekable(self) -> bool:
        """After `>>`, a seek succeeds and every write still goes to the end."""
        return super().seekable() and not fcntl.fcntl(self, fcntl.F_GETFL) & os.O_APPEND


@contextlib.contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A file gets its name only once it is whole. Pipes and devices are written as it goes."""
    try:
        if str(path) == STANDARD_OUTPUT:
            with _StandardOutput(sys.stdout.fileno(), "wb", closefd=False) as output:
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
