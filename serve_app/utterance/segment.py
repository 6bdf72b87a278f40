"""One generation of the model: text to an LM replica, its frames to a decoder, samples back."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from firstword.v1 import stages_pb2 as pb
from serve_app.audio.fade import fade_out
from serve_app.audio.pcm import Samples
from serve_app.stages.wire import describe
from serve_app.text.chunks import Chunk
from serve_app.utterance.journal import Journal
from serve_app.utterance.playback import Pacing
from serve_app.utterance.request import Request
from serve_app.utterance.stage_stream import Journey, Leg, Replay
from serve_app.utterance.timings import Timings

_NOT_WORTH_A_WAIT_S = 0.01


class Segment:
    """The LM may run `window_s` ahead of what the client has taken, which bounds every queue."""

    def __init__(
        self,
        request: Request,
        number: int,
        journey: Journey,
        *,
        window_s: float,
        pacing: Pacing,
        on_progress: Callable[[], None],
    ) -> None:
        card = self._card = request.card
        self._spec = replace(request.spec, segment=number)
        self._journey, self._pacing = journey, pacing
        self._speed = request.speed
        self.timings = Timings(card.marks_words) if request.word_timings else None
        self._lead_s, self._on_progress = journey.lead_s, on_progress
        self._seating, self._story = journey.seating, journey.story
        self._fixed_step_s = self._choose_fixed_step()
        self._window = self._frame_limit = round(window_s * request.speed / card.frame_s)
        self._journal = Journal(card)
        self._packets: deque[bytes] = deque()
        self._num_samples_taken = 0
        self._gathered = b""  # Frames that the decoder has yet to be sent.
        self._gathering: asyncio.TimerHandle | None = None
        self._is_decoded = False
        self._hold: asyncio.TimerHandle | None = None
        self._held_from = self._head_start_s = 0.0
        self.held_s = 0.0  # How long its first samples waited for a head start.
        self.is_truncated = False
        self.lm_timing = self.decoder_timing = pb.StageTiming()
        self._lm = Leg("lm", journey, self._replay_lm, self._on_frames)
        self._decoder = Leg("decoder", journey, self._replay_decoder, self._on_samples)
        self._lm.start()
        self._decoder.start()

    @property
    def is_finished(self) -> bool:
        return self._is_decoded and not self._packets

    @property
    def taken_s(self) -> float:
        return self._num_samples_taken / self._card.sample_rate

    def send_text(self, chunks: list[Chunk], end: bool) -> None:
        message = pb.StreamInput(end=end)
        for chunk in chunks:
            sent = message.chunks.add(
                text=chunk.text, lookahead=chunk.lookahead, ends_sentence=chunk.ends_sentence
            )
            if self.timings:
                self.timings.add(chunk)
                sent.word_ends.extend(chunk.word_ends if self._card.marks_words else ())
        self._journal.texts.append(message)
        self._lm.send(pb.Command(input=message))

    def take_samples(self) -> Samples | None:
        if self._hold or not self._packets:
            return None
        samples = np.frombuffer(self._packets.popleft(), np.float32)
        hop = self._card.samples_per_frame
        if self.is_truncated:
            end = self._journal.num_frames * hop
            samples = fade_out(samples, self._num_samples_taken, end, hop)
        self._num_samples_taken += len(samples)
        frame_limit = self._num_samples_taken // hop + self._window
        if frame_limit - self._frame_limit >= self._window / 4:
            self._frame_limit = frame_limit
            self._lm.send(pb.Command(frame_limit=frame_limit))
        if not self._fixed_step_s and (step_s := self._choose_fixed_step()):
            self._fixed_step_s = step_s
            for leg in (self._lm, self._decoder):
                leg.send(pb.Command(fixed_step_s=step_s))
        return samples

    def report_playback(self) -> None:
        for leg in (self._lm, self._decoder):
            leg.send(pb.Command(heard_s=self._heard_s()))

    def close(self) -> None:
        for leg in (self._lm, self._decoder):
            leg.cancel()
        self._packets.clear()
        for timer in filter(None, (self._hold, self._gathering)):
            timer.cancel()
        self._journal = Journal(self._card)  # The legs refer back to us, so it would outlive this.

    def _heard_s(self) -> float:
        return self.taken_s / self._speed - self._lead_s()

    def _request(self, resume: pb.Resume) -> pb.OpenStream:
        request, packets = describe(self._spec), self._pacing.packets
        request.MergeFrom(
            pb.OpenStream(
                heard_s=self._heard_s(),
                speed=self._speed,
                resume=resume,
                traceparent="" if self._story.first_packet else self._story.traceparent,
                fixed_step_s=self._fixed_step_s,
                first_packet_s=packets.first_ms / 1000,
                max_packet_s=packets.max_ms / 1000,
                head_start_s=0 if self._lead_s() else self._seating.head_start_s,
            )
        )
        return request

    def _choose_fixed_step(self) -> float | None:
        return self._pacing.fixed_step_s(self._journey.num_faults + self._story.num_underruns)

    def _replay_lm(self) -> Replay:
        resume, inputs = self._journal.for_lm()
        request = self._request(resume)
        request.frame_limit = self._frame_limit
        return request, inputs

    def _replay_decoder(self) -> Replay:
        self._gathered = b""
        resume, inputs = self._journal.for_decoder()
        return self._request(resume), inputs

    def _on_frames(self, output: pb.StreamOutput) -> None:
        if output.HasField("timing"):
            self.lm_timing = pb.StageTiming()
            self.lm_timing.CopyFrom(output.timing)  # A reference would keep the whole message.
        if output.starved_s:
            self._story.waited_for_text(output.starved_s)
        frames = output.data
        self._journal.add_frames(frames, output.finished)
        self.is_truncated = output.truncated
        if self.timings:
            card = self._card
            self.timings.mark(
                (m.word, m.start * card.frame_s, m.end * card.frame_s) for m in output.marks
            )
            if output.finished:
                num_samples = self._journal.num_frames * card.samples_per_frame
                self.timings.total_s = num_samples / card.sample_rate
        # An LM may give a frame at a time, which a listener who is well ahead does not need.
        self._gathered += frames
        # A fixed size is not waited for when the rest of it depends on the client.
        fixed_s = None if output.awaits_input else self._fixed_step_s
        wanted_s = fixed_s or self._pacing.gather_s(time.monotonic())
        num_gathered = len(self._gathered) // self._card.frame_bytes
        if output.finished or num_gathered >= self._card.frames_in_a_step(wanted_s):
            self._send_frames(output.finished)
        elif not self._gathering:
            self._gathering = asyncio.get_running_loop().call_later(wanted_s, self._send_frames)

    def _send_frames(self, is_end: bool = False) -> None:
        if self._gathering:
            self._gathering.cancel()
        frames, self._gathered, self._gathering = self._gathered, b"", None
        if frames or is_end:
            self._decoder.send(pb.Command(input=pb.StreamInput(frames=frames, end=is_end)))

    def _on_samples(self, output: pb.StreamOutput) -> None:
        if output.HasField("timing"):
            self.decoder_timing = pb.StageTiming()
            self.decoder_timing.CopyFrom(output.timing)
        is_first = not self._journal.num_samples
        if samples := output.data:
            self._packets.append(samples)
            self._journal.num_samples += len(samples) // np.float32().itemsize
        self._is_decoded = output.finished
        if is_first and not self._lead_s():
            self._held_from, self._head_start_s = time.monotonic(), self._seating.head_start_s
        self._release_when_ahead()

    def _release_when_ahead(self) -> None:
        """On crowded replicas the first audio waits for a head start: in hand, or else in time."""
        if self._hold:
            self._hold.cancel()
            self._hold, self.held_s = None, time.monotonic() - self._held_from
        in_hand_s = self._journal.num_samples / self._card.sample_rate / self._speed
        wait_s = self._head_start_s - in_hand_s - self.held_s
        if wait_s > _NOT_WORTH_A_WAIT_S and not self._is_decoded:
            self._hold = asyncio.get_running_loop().call_later(wait_s, self._release_when_ahead)
        else:
            self._on_progress()
