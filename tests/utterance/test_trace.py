"""What is told of an utterance, through the real router and stage servers."""

import asyncio
import logging
import threading
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from opentelemetry.trace import StatusCode

from firstword import FirstwordError
from firstword.v1.stages_pb2 import StageTiming
from serve_app.replicas.placement import Replica, scraped_with
from serve_app.utterance import first_packet
from serve_app.utterance.trace import UtteranceTrace
from tests.support.fakes import POISON, heard, until
from tests.support.rig import NEVER_IDLE, echo_cluster


async def test_a_failover_is_an_event_and_a_log_line_in_the_utterances_trace(told, caplog):
    async with echo_cluster(replicas=2, text=NEVER_IDLE) as rig, rig.client() as client:
        speech = client.stream(traceparent=f"00-{'a' * 32}-{'b' * 16}-01")
        speech.send("Begun ")
        await anext(aiter(speech))
        await rig.kill(rig.busy("lm"))
        speech.finalize()
        await speech.read()
    (root,) = told.spans()
    assert (root.context.trace_id, root.parent.span_id) == (int("a" * 32, 16), int("b" * 16, 16))
    assert root.attributes["firstword.request_id"] == speech.started.request_id
    assert told.events().count("failover") == told.total("failovers", from_stage="lm") == 1
    assert len(told.spans("firstword.lm.first_frame")) == 1
    (line,) = [record for record in caplog.records if record.message == "failover"]
    assert line.fields["trace_id"] == "a" * 32


@pytest.mark.parametrize("traceparent", ["nonsense", f"00-{'0' * 32}-{'0' * 16}-01"])
async def test_a_bad_traceparent_starts_a_new_trace(told, traceparent):
    async with echo_cluster() as rig, rig.client() as client:
        await client.speak("Hi", traceparent=traceparent).read()
    assert told.spans()[0].parent is None


async def test_a_caller_that_does_not_sample_gets_no_span_from_any_stage(told):
    async with echo_cluster() as rig, rig.client() as client:
        await client.speak("Hi", traceparent=f"00-{'a' * 32}-{'b' * 16}-00").read()
    assert not told.exporter.get_finished_spans()


async def test_a_long_text_has_no_more_spans_than_a_short_one(told):
    async with echo_cluster() as rig, rig.client() as client:
        await client.speak("Many sentences are said. " * 100).read()
    assert len(told.exporter.get_finished_spans()) == 8
    assert told.total("packet_seconds") > 100 and told.total("first_packet_seconds") == 1


@pytest.mark.parametrize("idle_ms", [20, 60_000])  # Between segments, and within one.
async def test_running_dry_for_want_of_text_is_a_pause_and_no_underrun(told, idle_ms):
    async with echo_cluster(text={"idle_ms": idle_ms}) as rig, rig.client() as client:
        speech = client.stream()
        speech.send("A ")
        await anext(aiter(speech))
        await asyncio.sleep(0.7)
        speech.send("b.")
        speech.finalize()
        await speech.read()
    assert told.events() == ["text_pause", "client_underrun"] and not told.total("underruns")


async def test_running_dry_for_a_slow_stage_is_an_underrun(told):
    async with echo_cluster() as rig, rig.client() as client:
        rig.decoder.before_step = lambda batch: threading.Event().wait(
            0.6 * (len(rig.decoder.batches) == 2)
        )
        await client.speak("Slowly said.").read()
    assert told.events() == ["underrun"] and told.total("underruns") == 1


async def test_outcomes_are_counted_by_whose_fault_they_are_and_never_quote_the_client(
    told, caplog
):
    caplog.set_level(logging.INFO, "firstword")
    settings = {"text": NEVER_IDLE, "stream": {"timeout_s": 1}}
    async with echo_cluster(1, **settings) as rig, rig.client() as client:
        silent = client.stream()
        silent.send("Holding on ")
        await anext(aiter(silent))
        with pytest.raises(FirstwordError, match="RESOURCE_EXHAUSTED"):
            await client.speak("swordfish").read()
        await rig.until_idle()
        for text, options in [
            (f"swordfish {POISON}", {}),
            ("swordfish " * 20_000, {}),
            ("Hi", {"voice": "swordfish"}),
        ]:
            with pytest.raises(FirstwordError):
                await client.speak(text, **options).read()
        async with client.stream() as speech:
            await anext(speech.events())
        await until(lambda: len(told.spans()) == 6)
    outcomes = [span.attributes["firstword.outcome"] for span in told.spans()]
    assert outcomes == ["refused", "rejected", "failed", "rejected", "refused", "cancelled"]
    assert [s.status.status_code is StatusCode.ERROR for s in told.spans()].count(True) == 1
    assert told.total("errors") == told.total("timeouts", kind="client") == 1
    assert (
        told.total("refusals", cause="max_streams")
        == told.total("refusals", cause="bad_request")
        == 1
    )
    everything = [s.to_json() for s in told.exporter.get_finished_spans()]
    everything += [
        told.reader.get_metrics_data().to_json(),
        *(str(vars(r)) for r in caplog.records),
    ]
    assert "swordfish" not in "".join(everything)


@pytest.mark.parametrize(
    ("admitted_s", "text_s", "queue_ms"),
    [(0.2, 0.201, 201), (0.2, 0.25, 250), (0.001, 0.003, 3), (0.2, 1, 0), (0.001, 0.1, 0)],
)
def test_the_wait_for_a_seat_counts_unless_the_text_came_later(
    monkeypatch, admitted_s, text_s, queue_ms
):
    monkeypatch.setattr(first_packet, "time", SimpleNamespace(monotonic=lambda: text_s))
    clock = first_packet.FirstPacketClock(0, admitted_s)
    clock.text_came(text_s)
    clock.text_is_enough()
    clock.segment_opened()
    made = clock.stop({"lm": StageTiming(), "decoder": StageTiming()}, 0, text_s)
    assert made.parts.queue_ms == pytest.approx(queue_ms)


def test_scraping_each_nodes_port_once_counts_every_replica_once():
    routers = [
        Replica("router", f"r{n}", "", node, 0, started_at=n) for n, node in enumerate("abb")
    ]
    everyone = [*routers, Replica("lm", "lm", "m", "b", 0), Replica("decoder", "dec", "m", "c", 0)]
    pages = [scraped_with(router, everyone) for router in routers]
    assert pages == [["r0", "lm", "dec"], ["r1", "r2"], ["r1", "r2"]]


async def test_text_that_opens_with_a_pause_has_its_stages_spans(told):
    async with echo_cluster() as rig, rig.client() as client:
        await client.speak('<break time="100ms"/>Hi').read()
        await until(lambda: told.spans("firstword.lm.first_frame"))
        await until(lambda: told.spans("firstword.decode.first_packet"))


async def test_a_bug_in_an_observer_does_not_reach_the_listener(monkeypatch):
    monkeypatch.setattr(UtteranceTrace, "hear", Mock(side_effect=KeyError))
    async with echo_cluster() as rig, rig.client() as client:
        assert heard(await client.speak("Fine.").read()) == "Fine."
        await rig.until_idle()
