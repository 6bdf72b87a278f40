"""Gives the client what it needs to go on at another router, ahead of the audio that needs it."""

import math
from collections.abc import Callable

from firstword.v1 import journal_pb2
from firstword.v1 import speech_pb2 as pb
from serve_app.audio.compressed import FORMATS
from serve_app.utterance.journal import Journal
from serve_app.utterance.packets import Packetizer
from serve_app.utterance.request import Request, codec_name
from serve_app.utterance.timings import Timings

_SPACING_MS = 1000  # The next router makes again the audio since the last one.


class Checkpoints:
    def __init__(
        self,
        request: Request,
        journal: Journal,
        packets: Packetizer,
        sign: Callable[[journal_pb2.Journal], bytes],
    ) -> None:
        self._journal, self._packets, self._sign = journal, packets, sign
        self._card = card = request.card
        self._head = journal_pb2.Journal(options=request.pinned_options(), version=card.version)
        self._head.voice, self._head.is_fallback = request.voice_digest(), request.is_fallback
        self._head.id = journal.id
        self._is_compressed = codec_name(request.encoding) in FORMATS
        self._shape: tuple[int, int, bool] | None = None
        self._due_ms, self._due_samples = 0.0, math.inf
        self._unsent: journal_pb2.Journal | None = None
        self._is_withdrawn = False

    def update(self, words: Timings | None) -> None:
        """Between packets. What follows from the seed and the text alone needs no new one."""
        journal, segment = self._journal, self._journal.segment
        shape = len(journal.text.idle_cuts), journal.text.parts, segment is None
        is_due = shape != self._shape or self._packets.audio_ms >= self._due_ms
        if not (is_due or (segment and segment.num_samples > self._due_samples)):
            return
        if self._is_withdrawn or journal.is_reopening or not self._packets.has_reached_checkpoint:
            return
        self._shape, self._due_ms = shape, self._packets.audio_ms + _SPACING_MS
        self._unsent = saved = journal.save()
        self._packets.save(saved.audio)
        if segment and words:
            words.save(saved.open)
        if segment and self._card.lm_reads_frames:  # In bfloat16 it might not make them again.
            self._due_samples = segment.num_due_samples

    def attach(self, event: pb.Event) -> None:
        is_heard = event.HasField("audio") or event.HasField("words")
        if self._is_compressed and is_heard and not self._is_withdrawn:
            event.checkpoint = b""  # A codec's state cannot be saved.
            self._is_withdrawn, self._unsent = True, None
        elif saved := self._unsent:
            saved.MergeFrom(self._head)
            event.checkpoint, self._unsent = self._sign(saved), None
            self._is_withdrawn = not event.checkpoint
