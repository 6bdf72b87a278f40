"""Tells standard error how far a long text has got."""

import sys

import click

from firstword.v1 import speech_pb2 as pb

_QUIET_S = 30  # Of speech. A line needs no progress.
_LOG_EVERY_S = 60  # Of speech, where standard error is no terminal.


class Progress:
    def __init__(self, text: str | None) -> None:
        """`text` is None while it is still being written."""
        self._num_chars = len("".join(text.split())) if text else 0
        self._num_said, self._audio_s, self._due_s = 0, 0.0, float(_QUIET_S)
        self._is_terminal = sys.stderr.isatty()

    def note(self, event: pb.Event) -> None:
        self._num_said += sum(len(word.text) for word in event.words.words)
        self._audio_s += event.audio.duration_ms / 1000
        if self._audio_s < self._due_s:
            return
        self._due_s = self._audio_s + (1 if self._is_terminal else _LOG_EVERY_S)
        line = "Spoken {}:{:02}".format(*divmod(int(self._audio_s), 60))
        if self._num_chars:
            line += f", {min(self._num_said / self._num_chars, 0.99):.0%} of the text"
        click.echo(f"\r{line}" if self._is_terminal else line, err=True, nl=not self._is_terminal)

    def close(self) -> None:
        if self._is_terminal and self._due_s > _QUIET_S:
            click.echo(err=True)
