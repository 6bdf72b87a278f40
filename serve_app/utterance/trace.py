"""What is told of one utterance: its trace, its metrics, its log line and its first packet."""

import logging
import time
import uuid
from collections.abc import Callable, Mapping
from functools import partial

from opentelemetry.trace import StatusCode, format_trace_id, set_span_in_context

from firstword.v1 import speech_pb2 as pb
from firstword.v1 import stages_pb2
from serve_app.errors import OUR_FAULTS, RequestError, Status
from serve_app.telemetry.logs import log
from serve_app.telemetry.metrics import metrics
from serve_app.telemetry.spans import spans, traceparent_of

_PLAYER_DELAY_S = 0.1
_TEXT_WAS_WAITING_S = 0.005  # Text that is read this soon after admission came before it.
_PAUSE_S = 0.1  # A shorter wait for text is no event.
_RESTART_S = 0.3  # A listener who runs dry this soon after a wait for text does so because of it.


class Story:
    def __init__(self, headers: Mapping[str, str], shadow_of: "Story | None" = None) -> None:
        self.request_id, self.is_shadow = uuid.uuid4().hex, shadow_of is not None
        self._span = spans.start_root("firstword.utterance", headers)
        self._opened_at = time.monotonic()
        self._span.set_attribute("firstword.request_id", self.request_id)
        if shadow_of:
            self._span.update_name("firstword.shadow")
            self._span.add_link(shadow_of._span.get_span_context())
        self._context = set_span_in_context(self._span)
        self.traceparent = traceparent_of(self._span)
        self._labels: dict[str, str] = {}
        self._untold: list[Callable[[], None]] = []  # They wait until the first packet is out.
        self._admitted_at = self._first_text_at = self._first_chunk_at = 0.0
        self._resumed_at = self._asked_at = self._delay_left_s = 0.0
        self.num_underruns = self.num_failovers = 0
        self.first_packet: pb.FirstPacket | None = None

    @property
    def first_packet_s(self) -> float | None:
        """Without the wait for text, which is the client's."""
        if not (parts := self.first_packet):
            return None
        return (parts.queue_ms + parts.lm_ms + parts.decode_ms + parts.transport_ms) / 1000

    @property
    def unanswered_s(self) -> float:
        """For one with no first packet: how long ago there was enough text for it."""
        return time.monotonic() - self._first_chunk_at if self._first_chunk_at else 0

    def admitted(self, labels: dict[str, str], voice: str, is_fallback: bool) -> None:
        self._admitted_at = time.monotonic()
        self._labels = labels
        facts: dict[str, str | bool] = {**self._labels, "voice": voice, "fallback": is_fallback}
        self._span.set_attributes({f"firstword.{key}": value for key, value in facts.items()})
        self._note("firstword.admit", self._opened_at, self._admitted_at)
        if is_fallback:
            metrics.count("fallbacks")

    def refused(self, error: RequestError) -> None:
        self._note("firstword.admit", self._opened_at, time.monotonic())
        metrics.count("refusals", cause=error.cause)
        self._finish("refused", error, cause=error.cause)

    def text_came(self) -> None:
        self._first_text_at = self._first_text_at or time.monotonic()

    def segment_opened(self, waited_s: float) -> None:
        if self._first_chunk_at:
            self.waited_for_text(waited_s)
        else:
            self._first_chunk_at = time.monotonic()

    def waited_for_text(self, waited_s: float) -> None:
        if waited_s > _TEXT_WAS_WAITING_S:
            self._resumed_at = time.monotonic()
        if waited_s >= _PAUSE_S:
            self._span.add_event("firstword.text_pause", {"duration_ms": round(1000 * waited_s)})

    def failed_over(self, stage: str, replica: str, status: Status) -> None:
        self.num_failovers += 1
        facts = {"from_stage": stage, "from_replica": replica, "status": status.value}
        self._span.add_event("firstword.failover", facts)
        metrics.count("failovers", int(not self.is_shadow), **self._labels, from_stage=stage)
        self._log(logging.WARNING, "failover", **facts)

    def first_packed(
        self, lm: stages_pb2.StageTiming, decoder: stages_pb2.StageTiming, held_s: float, at: float
    ) -> None:
        """Its samples were taken up for encoding `at`."""
        now, text_at = time.monotonic(), self._first_text_at
        was_waiting = text_at - self._admitted_at < _TEXT_WAS_WAITING_S
        admit_s = text_at - self._opened_at if was_waiting else 0
        parts = {
            "text_ms": 1000 * (self._first_chunk_at - text_at) + lm.input_wait_ms,
            "queue_ms": 1000 * (admit_s + held_s) + lm.queue_ms + decoder.queue_ms,
            "lm_ms": lm.compute_ms + decoder.input_wait_ms,
            "decode_ms": decoder.compute_ms,
        }
        rest_ms = 1000 * (now - text_at + admit_s) - sum(parts.values())
        self.first_packet = pb.FirstPacket(**parts, transport_ms=max(0, rest_ms))
        self._delay_left_s = _PLAYER_DELAY_S
        self._note("firstword.text", text_at, text_at + parts["text_ms"] / 1000)
        if held_s:
            self._note("firstword.queue", at - held_s, at, waits_for="head start")
        self._note("firstword.encode", at, now)
        if not self.is_shadow:
            first_s = self.first_packet_s or 0
            self._untold.append(
                partial(metrics.observe, "first_packet_seconds", first_s, **self._labels)
            )

    def asked_for_more(self) -> None:
        self._asked_at = time.monotonic()
        if self._untold and self.first_packet:
            self._tell()

    def packed(self, runs_dry_at: float) -> None:
        """A later packet. `runs_dry_at` is for a listener who played all before it at once."""
        if self.is_shadow:
            return
        now, since = time.monotonic(), max(self._asked_at, self._resumed_at)
        metrics.observe("packet_seconds", now - since, **self._labels)
        late_s = max(0, now - runs_dry_at)
        if since > runs_dry_at - _RESTART_S * (since == self._resumed_at):
            self._delay_left_s = _PLAYER_DELAY_S  # The client was late, in writing or in reading.
        elif late_s > self._delay_left_s:
            gap_ms, self._delay_left_s = round(1000 * (late_s - self._delay_left_s)), 0
            self.num_underruns += 1
            self._span.add_event("firstword.underrun", {"gap_ms": gap_ms})
            metrics.count("underruns", **self._labels)
        else:
            self._delay_left_s -= late_s

    def ended(self, outcome: str, audio_ms: float = 0, error: RequestError | None = None) -> None:
        if self._admitted_at:
            metrics.count(
                "shadows" if self.is_shadow else "utterances", outcome=outcome, **self._labels
            )
        if self._admitted_at and not self.is_shadow:
            metrics.count("audio_seconds", audio_ms / 1000, **self._labels)
            if error and outcome == "failed":
                metrics.count("errors", status=error.status.value, **self._labels)
        facts = {"audio_ms": round(audio_ms), "underruns": self.num_underruns}
        if self.first_packet_s is not None:
            facts["first_packet_ms"] = round(1000 * self.first_packet_s)
        self._finish(outcome, error, failovers=self.num_failovers, **facts)

    def _note(self, name: str, start: float, end: float, **facts: str) -> None:
        self._untold.append(partial(spans.add, name, self._context, start, end, **facts))

    def _tell(self) -> None:
        untold, self._untold = self._untold, []
        for tell in untold:
            tell()

    def _finish(self, outcome: str, error: RequestError | None, **facts: str | int) -> None:
        self._tell()
        # The status alone: a message may quote what the client sent.
        facts |= {"outcome": outcome} | ({"status": error.status.value} if error else {})
        self._span.set_attributes({f"firstword.{key}": value for key, value in facts.items()})
        if error and error.status in OUR_FAULTS and outcome != "rejected":
            self._span.set_status(StatusCode.ERROR, error.status.value)
        self._span.end()
        level = logging.ERROR if outcome == "failed" else logging.INFO
        self._log(level, "shadow" if self.is_shadow else "utterance", **facts)

    def _log(self, level: int, message: str, **facts: object) -> None:
        trace_id = format_trace_id(self._span.get_span_context().trace_id)
        log(level, message, trace_id=trace_id, request_id=self.request_id, **self._labels, **facts)
