"""One generation of a model: text to an LM replica, its frames to a decoder, samples back."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from firstword.v1 import stages_pb2 as pb
from serve_app.audio.fade import fade_out
from serve_app.audio.pcm import Samples
from serve_app.config import Settings, Stage
from serve_app.errors import as_request_error
from serve_app.replicas.reservation import Reservation
from serve_app.replicas.waiting_line import Rank
from serve_app.stages.wire import describe
from serve_app.text.chunker import Chunker
from serve_app.text.chunks import Chunk
from serve_app.utterance.journal import SegmentJournal
from serve_app.utterance.messages import (
    Moved,
    PacketPath,
    Post,
    StageOutput,
    Stop,
    TurnCame,
    WaitedForText,
)
from serve_app.utterance.playback import Playback
from serve_app.utterance.request import Call, Request
from serve_app.utterance.source import Segment
from serve_app.utterance.stage_stream import StageStream


@dataclass
class ModelSource:
    """What all the segments of one utterance share."""

    call: Call
    request: Request
    reservation: Reservation
    playback: Playback
    settings: Settings
    _claiming: asyncio.Task[None] | None = None

    @property
    def chunker(self) -> Chunker:
        mode, text, options = self.request.card.text_mode, self.settings.text, self.request.options
        return Chunker(
            mode.chunking.starting_with(text.first_chunk_words),
            min(text.segment_s, mode.longest_segment_s),
            self.request.text_language,
            text.lexicon,
            takes_phonemes=self.request.card.takes_phonemes,
            tags=self.request.card.tags,
            own_lexicon=options.lexicon,
            normalizes=options.normalize or not options.HasField("normalize"),
        )

    @property
    def num_faults(self) -> int:
        return self.reservation.num_faults

    def open(self, request: Request, journal: SegmentJournal, post: Post, now: float) -> Segment:
        return ModelSegment(self, request, journal, post, now)

    def take_turn(self, post: Post) -> bool:
        if not (self._claiming or self.reservation.claim_at_once()):
            self._claiming = asyncio.create_task(self._claim(post))
        return not self._claiming

    def note_audio(self, lead_s: float) -> None:
        if not self.call.is_shadow:
            self.reservation.rank = Rank.BEGUN
        self.reservation.note_lead(lead_s)

    def rest(self) -> None:
        self.reservation.rest()

    def close(self, unheard_s: float) -> None:
        if self._claiming:
            self._claiming.cancel()
        self.reservation.release(unheard_s)

    async def _claim(self, post: Post) -> None:
        outcome: TurnCame | Stop = TurnCame()
        try:
            await self.reservation.claim()
        except Exception as error:
            outcome = Stop(as_request_error(error))
        self._claiming = None
        post(outcome)


class ModelSegment(Segment):
    """The LM may run `stream.window_s` ahead of what the door has taken, which bounds queues."""

    def __init__(
        self, source: ModelSource, request: Request, journal: SegmentJournal, post: Post, now: float
    ) -> None:
        super().__init__(request, journal)
        card, shape = self._card, self._card.decoder
        self._source, self._playback, self._post = source, source.playback, post
        self._fixed_step_s = self._playback.fixed_step_s(source.num_faults)
        window = round(source.settings.stream.window_s * request.speed / card.frame_s)
        # With less than the decoder needs for a chunk, the two stages would wait for each other.
        least = 2 * (max(shape.first_frames, shape.hop_frames) + shape.lookahead_frames)
        self._window = max(window, least)
        self._frame_limit = self._due_frame_limit
        self._gathered, self._gathered_until = b"", math.inf  # Frames for the decoder.
        self._feeds: list[tuple[int, float]] = []  # The samples that it has frames for, and when.
        self._decoded_at = 0.0
        stream = partial(
            StageStream,
            reservation=source.reservation,
            settings=source.settings.failover,
            post=post,
            lead_s=self._playback.lead_s,
        )
        self._lm, self._decoder = stream("lm"), stream("decoder")
        self.unpark(now)

    # Text to the LM.

    def send_text(self, chunks: Sequence[Chunk], is_end: bool) -> None:
        num_early = 0 if self._journal.texts else self._journal.restored.early_chunks
        if num_early and is_end:
            self.send_text(chunks[:num_early], is_end=False)
            chunks = chunks[num_early:]
        message = pb.StreamInput(end=is_end)
        for chunk in chunks:
            sent = message.chunks.add(
                text=chunk.text, lookahead=chunk.lookahead, ends_sentence=chunk.ends_sentence
            )
            if self.words:
                self.words.add(chunk)
                sent.word_ends.extend(chunk.word_ends if self._card.marks_words else ())
        self._journal.texts.append(message)
        self._lm.send(pb.Command(input=message))

    # What the stages answer.

    def take(self, message: StageOutput | Moved, now: float) -> None:
        stream = self._lm if message.stage == "lm" else self._decoder
        if isinstance(message, Moved):
            stream.arrive(message.link)
            self._open_on(stream, now)
        elif (output := message.output).HasField("failure"):
            if stream.recover(output.failure, now):
                self._open_on(stream, now)
        else:
            stream.note_output(output.finished)
            if output.HasField("timing"):
                self.timing[stream.stage] = timing = pb.StageTiming()
                timing.CopyFrom(output.timing)  # A reference would keep the whole message.
            (self._on_frames if stream is self._lm else self._on_samples)(output, now)

    def _on_frames(self, output: pb.StreamOutput, now: float) -> None:
        card, frames = self._card, output.data
        if output.starved_s:
            self._post(WaitedForText(output.starved_s))
        if frames and not self._journal.num_frames and (lead_in := self._journal.decoder_lead_in):
            # Not sooner: the decoder would hold a slot while the LM waits for one.
            self._decoder.send(pb.Command(input=pb.StreamInput(frames=lead_in)))
        self._journal.add_frames(frames, output.finished)
        self.is_truncated = output.truncated
        if self.words:
            frame_s = card.frame_s
            self.words.mark((m.word, m.start * frame_s, m.end * frame_s) for m in output.marks)
            if output.finished:
                self.words.total_s = self._journal.num_due_samples / card.sample_rate
        if card.has_mute_frames:  # No samples will come to earn their credit back.
            self._give_credit()
        # An LM may give a frame at a time, which a listener who is well ahead does not need.
        self._gathered += frames
        # A fixed size is not waited for when the rest of it depends on the client.
        fixed_s = None if output.awaits_input else self._fixed_step_s
        wanted_s = fixed_s or self._playback.gather_s(now)
        is_enough = len(self._gathered) // card.frame_bytes >= card.frames_in_a_step(wanted_s)
        if output.finished or is_enough:
            self._send_frames(output.finished, now)
        elif self._gathered_until == math.inf:
            self._gathered_until = now + wanted_s

    def advance(self, now: float) -> float:
        if now >= self._gathered_until:
            self._send_frames(False, now)
        return self._gathered_until

    def _send_frames(self, is_end: bool, now: float) -> None:
        frames, self._gathered, self._gathered_until = self._gathered, b"", math.inf
        if frames or is_end:
            self._decoder.send(pb.Command(input=pb.StreamInput(frames=frames, end=is_end)))
            self._feeds.append((self._journal.num_due_samples, now))

    def _on_samples(self, output: pb.StreamOutput, now: float) -> None:
        if samples := output.data:
            if not self._journal.num_samples:
                self._playback.wait_for_head_start(self._first_hold_s(now), now)
            self._add_samples(np.frombuffer(samples, np.float32))
            self._decoded_at = now
        self.is_decoded = output.finished

    # Samples to the door, and word of that to the stages.

    def take_samples(self) -> Samples:
        start, hop = self._num_taken, self._card.samples_per_frame
        samples = super().take_samples()
        if self.is_truncated:
            samples = fade_out(samples, start, self._journal.num_due_samples, hop)
        self._give_credit()
        step_s = self._playback.fixed_step_s(self._source.num_faults)
        if step_s and not self._fixed_step_s:
            self._fixed_step_s = step_s
            for stream in (self._lm, self._decoder):
                stream.send(pb.Command(fixed_step_s=step_s))
        return samples

    def path_of(self, num_samples: int) -> PacketPath:
        shape, hop = self._card.decoder, self._card.samples_per_frame
        start = self._num_taken - num_samples
        # Not all of it: a decoder that comes late to a stream takes more than it had to wait for.
        least = min(num_samples, shape.chunk_at(start // hop) * hop)
        needed = start + least + shape.lookahead_frames * hop
        # At a segment's end it makes do with fewer, once it hears that no more will come.
        fed_at = next((at for due, at in self._feeds if due >= needed), self._feeds[-1][1])
        return PacketPath(fed_at, self._decoded_at, self._source.reservation.replica_ids)

    @property
    def _due_frame_limit(self) -> int:
        num_taken = self._num_taken // self._card.samples_per_frame
        return num_taken + self._journal.num_mute_frames + self._window

    def _give_credit(self) -> None:
        if (frame_limit := self._due_frame_limit) - self._frame_limit >= self._window / 4:
            self._frame_limit = frame_limit
            self._lm.send(pb.Command(frame_limit=frame_limit))

    def report_playback(self, now: float) -> None:
        for stream in (self._lm, self._decoder):
            stream.send(pb.Command(heard_s=self._heard_s(now)))

    def park(self) -> None:
        for stream in (self._lm, self._decoder):
            stream.cancel()

    def close(self) -> None:
        super().close()
        self.park()

    # Opening a stream: for the first time, after a rest, or on a replica that takes over.

    def unpark(self, now: float) -> None:
        for stream in (self._lm, self._decoder):
            if not stream.is_finished and stream.start():
                self._open_on(stream, now)

    def _open_on(self, stream: StageStream, now: float) -> None:
        """The journal brings the replica to where the segment is now."""
        request = self._describe(stream.stage, now)
        if stream is self._lm:
            resume, inputs = self._journal.for_lm()
        else:
            self._gathered = b""
            self._feeds.append((self._journal.num_due_samples, now))
            resume, inputs = self._journal.for_decoder()
        request.resume.CopyFrom(resume)
        stream.open(request, inputs, now)

    def _describe(self, stage: Stage, now: float) -> pb.OpenStream:
        request, packets = describe(self._request.spec), self._playback.packets
        request.segment, request.speed = self._journal.number, self._request.speed
        request.heard_s, request.head_start_s = self._heard_s(now), self._head_start_s(now)
        request.first_packet_s = packets.first_ms / 1000
        request.max_packet_s = packets.max_ms / 1000
        if self._fixed_step_s:
            request.fixed_step_s = self._fixed_step_s
        if stage == "lm":
            request.frame_limit = self._frame_limit
            if lead_in := self._journal.lead_in:
                request.lead_in.text, request.lead_in.frames = lead_in
        if not (self._journal.number or self._journal.num_samples):
            request.traceparent = self._source.call.traceparent
        return request

    def _heard_s(self, now: float) -> float:
        return self.taken_s / self._request.speed - self._playback.lead_s(now)

    def _first_hold_s(self, now: float) -> float:
        """The head start, and more if the decoder's next chunks would otherwise come late."""
        shape, frame_s, reservation = (
            self._card.decoder,
            self._card.frame_s,
            self._source.reservation,
        )
        late_s = (shape.head_start_frames(reservation.rtf) - shape.first_frames) * frame_s
        if late_s <= 0:
            return self._head_start_s(now)
        delay_s = self._playback.head_start_s(late_s + reservation.turn_s, now)
        return delay_s + shape.first_frames * frame_s

    def _head_start_s(self, now: float) -> float:
        return self._playback.head_start_s(self._source.reservation.turn_s, now)
