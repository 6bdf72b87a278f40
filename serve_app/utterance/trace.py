"""What is told of one utterance: its spans, its metrics and its log line. It only listens."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from functools import partial

from opentelemetry.trace import StatusCode, format_trace_id, set_span_in_context

from serve_app.errors import OUR_FAULTS, RequestError
from serve_app.telemetry.logs import log
from serve_app.telemetry.metrics import metrics
from serve_app.telemetry.spans import TRACE_DELAY_S, spans, traceparent_of
from serve_app.timers import LagMeter
from serve_app.utterance import messages as m
from serve_app.utterance.first_packet import served_s
from serve_app.utterance.request import Request
from serve_app.utterance.underruns import cause_of

_NO_WAIT_S = 0.005
_PAUSE_S = 0.1  # A shorter wait for text is no event.
_MAX_PAUSES = 16  # A span keeps only its last events, and these must not push a failover out.


class UtteranceTrace:
    def __init__(
        self,
        call_id: str,
        headers: Mapping[str, str],
        lag: LagMeter,
        shadow_of: "UtteranceTrace | None" = None,
    ) -> None:
        self._id, self._lag, self._is_shadow = call_id, lag, shadow_of is not None
        self._span = spans.start_root("firstword.utterance", headers)
        self._opened_at = time.monotonic()
        if shadow_of:
            self._span.update_name("firstword.shadow")
            self._span.add_link(shadow_of._span.get_span_context())
        self.traceparent = traceparent_of(self._span)
        self._labels: dict[str, str] = {}
        self._facts: dict[str, str | int] = {"request_id": call_id}
        self._untold: list[Callable[[], None]] = []  # They wait until the first packet is out.
        self._num_underruns = self._num_failovers = self._num_pauses = 0
        self._num_client_underruns = 0
        self._lost: dict[str, str] = {}  # By stage: the replicas that failed since the last packet.

    def admitted(self, request: Request) -> None:
        self._labels = request.card.labels
        self._facts |= self._labels | {"voice": request.spec.voice, "fallback": request.is_fallback}
        self._packet_waits = metrics.histogram("packet_seconds", **self._labels)
        self._note("firstword.admit", self._opened_at, time.monotonic())
        if request.is_fallback:
            metrics.count("fallbacks")

    def refused(self, error: RequestError) -> None:
        self._note("firstword.admit", self._opened_at, time.monotonic())
        metrics.count("refusals", cause=error.cause)
        self._finish("refused", error, cause=error.cause)

    def hear(self, news: m.News) -> None:
        match news:
            case m.PacketMade() if not self._is_shadow:
                self._packet_waits.observe(news.waited_s)
                self._lost.clear()
            case m.Underrun():
                self._underran(news)
            case m.WaitedForText() if news.seconds >= _PAUSE_S and self._num_pauses < _MAX_PAUSES:
                self._num_pauses += 1
                duration_ms = round(1000 * news.seconds)
                self._span.add_event("firstword.text_pause", {"duration_ms": duration_ms})
            case m.FirstPacketMade():
                self._first_packet(news)
            case m.FailedOver():
                self._failed_over(news)
            case m.Ended():
                self._ended(news)

    def _first_packet(self, packet: m.FirstPacketMade) -> None:
        text_at, at = packet.text_at, packet.encoded_from
        self._note("firstword.text", text_at, text_at + packet.parts.text_ms / 1000)
        asked_at, turn_s = packet.turn
        if turn_s > _NO_WAIT_S:
            self._note("firstword.queue", asked_at, asked_at + turn_s, waits_for="room")
        if packet.held_s:
            self._note("firstword.queue", at - packet.held_s, at, waits_for="head start")
        self._note("firstword.encode", at, time.monotonic())
        if not self._is_shadow:
            metrics.observe("first_packet_seconds", served_s(packet.parts), **self._labels)
        if self._untold:
            asyncio.get_running_loop().call_later(TRACE_DELAY_S, self._tell)

    def _underran(self, underrun: m.Underrun) -> None:
        cause = cause_of(underrun, self._lag)
        metrics.count("underrun_causes", cause=cause, **self._labels)
        facts: dict[str, str | int] = {"gap_ms": round(1000 * underrun.gap_s), "cause": cause}
        if cause in ("text", "reader"):
            self._num_client_underruns += 1
            if self._num_client_underruns <= _MAX_PAUSES:
                self._span.add_event("firstword.client_underrun", facts)
            return
        self._num_underruns += 1
        metrics.count("underruns", **self._labels)
        if replica := self._lost.get(cause) or underrun.path.replicas.get(cause):
            facts["replica"] = replica
        self._span.add_event("firstword.underrun", facts)

    def _failed_over(self, move: m.FailedOver) -> None:
        self._num_failovers += 1
        stage = move.stage
        self._lost.setdefault(stage, move.replica)
        facts = {"from_stage": stage, "from_replica": move.replica, "status": move.status.value}
        self._span.add_event("firstword.failover", facts)
        metrics.count("failovers", int(not self._is_shadow), **self._labels, from_stage=stage)
        self._log(logging.WARNING, "failover", **facts)

    def _ended(self, end: m.Ended) -> None:
        if labels := self._labels:  # It was admitted.
            name = "shadows" if self._is_shadow else "utterances"
            metrics.count(name, outcome=end.outcome, **labels)
        if labels and not self._is_shadow:
            metrics.count("audio_seconds", end.audio_ms / 1000, **labels)
            if end.error and end.error.cause == "queue":
                metrics.count("refusals", cause="queue")
            if end.error and end.outcome == "failed":
                metrics.count("errors", status=end.error.status.value, **labels)
        facts = {"audio_ms": round(end.audio_ms), "underruns": self._num_underruns}
        if end.first_packet_s is not None:
            facts["first_packet_ms"] = round(1000 * end.first_packet_s)
        self._finish(end.outcome, end.error, failovers=self._num_failovers, **facts)

    def _note(self, name: str, start: float, end: float, **facts: str) -> None:
        if self._span.is_recording():
            parent = set_span_in_context(self._span)
            self._untold.append(partial(spans.add, name, parent, start, end, **facts))

    def _tell(self) -> None:
        untold, self._untold = self._untold, []
        for tell in untold:
            tell()

    def _finish(self, outcome: str, error: RequestError | None, **facts: str | int) -> None:
        self._tell()
        # The status alone: a message may quote what the client sent.
        facts |= {"outcome": outcome} | ({"status": error.status.value} if error else {})
        everything = self._facts | facts
        self._span.set_attributes({f"firstword.{key}": value for key, value in everything.items()})
        if error and error.status in OUR_FAULTS and outcome != "rejected":
            self._span.set_status(StatusCode.ERROR, error.status.value)
        self._span.end()
        level = logging.ERROR if outcome == "failed" else logging.INFO
        self._log(level, "shadow" if self._is_shadow else "utterance", **facts)

    def _log(self, level: int, message: str, **facts: object) -> None:
        trace_id = format_trace_id(self._span.get_span_context().trace_id)
        log(level, message, trace_id=trace_id, request_id=self._id, **self._labels, **facts)
