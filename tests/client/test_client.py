import asyncio
import subprocess
import sys
import threading
import time
from unittest.mock import AsyncMock

import pytest

from firstword import AsyncClient, Client, FirstwordError, retry
from firstword.v1 import speech_pb2 as pb
from serve_app.api.grpc.server import GrpcServer
from tests.support.fakes import heard, until
from tests.support.ports import free_ports
from tests.support.rig import NEVER_IDLE, echo_cluster


def test_the_client_imports_nothing_heavy():
    code = "import sys, firstword; print({'ray', 'torch', 'numpy', 'serve_app'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


async def test_the_blocking_client_speaks_text_and_pieces():
    def use(address):
        with Client(address) as client, client.speak(iter(["In pie", "ces."])) as speech:
            said = heard(speech.read()), heard(client.speak("Whole.").read())
            return said, speech.started.sample_rate, speech.done.audio_ms, client.voices()[1].name

    async with echo_cluster() as rig:
        result = await asyncio.to_thread(use, rig.address)
    assert result == (("In pieces.", "Whole."), 8000, 1000, "other")


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_failing_text_source_raises_in_the_reader(is_async):
    def tokens():
        yield "Some "
        raise KeyError("the LLM failed")

    async def async_tokens():
        for token in tokens():
            yield token

    async with echo_cluster() as rig, AsyncClient(rig.address) as client:
        with pytest.raises(KeyError, match="the LLM failed"):
            await client.speak(async_tokens() if is_async else tokens()).read()
        await rig.until_idle()


async def test_the_clients_say_how_the_text_arrives_where_they_know(monkeypatch):
    async def tokens():
        yield "Hi."

    async with echo_cluster() as rig, AsyncClient(rig.address) as client:
        monkeypatch.setattr(rig.router, "open", opened := AsyncMock(wraps=rig.router.open))
        for text in ("Hi.", ["Hi."], iter(["Hi."]), tokens()):
            await client.speak(text).read()
        for options in ({}, {"text_arrival": "live"}):
            speech = client.stream(**options)
            speech.send("Hi.")
            speech.finalize()
            await speech.read()
    said = [pb.TextArrival.Name(call.args[0].text_arrival) for call in opened.call_args_list]
    expected = ["WHOLE", "WHOLE", "LIVE", "LIVE", "UNSPECIFIED", "LIVE"]
    assert said == [f"TEXT_ARRIVAL_{name}" for name in expected]


async def test_a_read_that_timed_out_loses_no_audio():
    async with echo_cluster() as rig, AsyncClient(rig.address) as client:
        speech = client.stream()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(speech.read(), 0.1)
        speech.send("All here.")
        speech.finalize()
        assert heard(await speech.read()) == "All here."


async def test_cancelled_utterances_end_quietly_and_leave_no_threads():
    async with echo_cluster() as rig, AsyncClient(rig.address) as client:
        before = threading.active_count()
        for _ in range(20):
            async with client.stream() as speech:
                speech.send("Cut short ")
                async for _ in speech:
                    speech.cancel()
            assert speech.done.reason == pb.Done.REASON_CANCELLED
        await rig.until_idle()
        await until(lambda: threading.active_count() <= before + 2)


def test_no_server_is_unavailable():
    with Client(f"127.0.0.1:{free_ports(1)[0]}") as client:
        with pytest.raises(FirstwordError, match="UNAVAILABLE"):
            client.speak("Hello").read()


def test_backoff_is_1_2_and_4_seconds_with_jitter_five_times():
    runs = [retry.Backoff(5, None) for _ in range(20)]
    for step_s in (1, 2, 4, 4, 4):
        delays = [backoff.next_delay_s(1) for backoff in runs]
        assert all(step_s <= delay <= 1.25 * step_s for delay in delays)
        assert len(set(delays)) > 1
    assert runs[0].next_delay_s(1) is None


def test_backoff_follows_the_hint_and_the_deadline():
    assert retry.Backoff(5, None).next_delay_s(10) >= 10
    assert retry.Backoff(5, None).next_delay_s(600) is None
    assert retry.Backoff(5, None).next_delay_s(None) is None
    assert retry.Backoff(5, timeout_s=0.5).next_delay_s(1) is None


@pytest.mark.parametrize("text", ["Said once.", ["Said ", "on", "ce."]])
async def test_a_refused_call_is_retried_with_all_its_text(text):
    async with echo_cluster(1, text=NEVER_IDLE) as rig, AsyncClient(rig.address) as client:
        holder = client.stream()
        holder.send("Holding on ")
        await anext(aiter(holder))
        reading = asyncio.create_task(client.speak(text).read())
        await until(lambda: any(stage.server.admission._refusals for stage in rig.stages))
        holder.cancel()
        assert heard(await reading) == "Said once."


async def test_calls_that_a_stopping_router_had_not_begun_go_to_its_successor():
    async with echo_cluster() as rig, AsyncClient(rig.address) as client:
        await client.voices()  # Connects to the old one.
        successor = GrpcServer(rig.router)
        await successor.start("127.0.0.1", int(rig.address.split(":")[1]))
        rig._ports.append(successor)
        speeches = [client.speak("Still said.") for _ in range(5)]
        time.sleep(0.2)  # The calls arrive while the server's loop is held.
        await rig._ports[0].stop(60)
        assert [heard(await speech.read()) for speech in speeches] == ["Still said."] * 5


async def test_a_cancel_ends_the_wait_for_a_retry(monkeypatch):
    monkeypatch.setattr(retry, "_BACKOFF_S", (3600,))
    async with echo_cluster(1, text=NEVER_IDLE) as rig, AsyncClient(rig.address) as client:
        holder = client.stream()
        holder.send("Holding on ")
        await anext(aiter(holder))
        speech = client.speak("Never.")
        reading = asyncio.create_task(speech.read())
        await until(lambda: any(stage.server.admission._refusals for stage in rig.stages))
        speech.cancel()
        assert await reading == b""


async def test_a_call_that_fails_after_its_first_audio_is_not_retried():
    settings = {"text": NEVER_IDLE, "failover": {"wait_s": 0}}
    async with echo_cluster(**settings) as rig, AsyncClient(rig.address) as client:
        speech = client.stream()
        speech.send("Once ")
        await anext(aiter(speech))
        await rig.kill(rig.busy("lm"))
        await until(lambda: not rig.router.utterances)
        fresh = await rig.add_stage("lm")
        with pytest.raises(FirstwordError, match="UNAVAILABLE"):
            await speech.read()
        assert not fresh.engine.opened
