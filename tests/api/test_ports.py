"""TLS and the limits of both public ports."""

import asyncio
import contextlib
import socket
import ssl

import grpc
import pytest
import trustme

from firstword import FirstwordError
from serve_app.api.ports import free_ports, listen, reserve
from serve_app.api.tls import watch_certificate
from serve_app.config import TlsSettings
from serve_app.errors import SetupError
from tests.support.certificates import issue
from tests.support.fakes import heard, until
from tests.support.rig import NEVER_IDLE, echo_cluster

REQUEST = b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n"


@contextlib.asynccontextmanager
async def both_ports(**settings):
    async with echo_cluster(**settings) as rig:
        rig.ports = {"grpc": int(rig.address.split(":")[1]), "http": rig.http_port}
        yield rig


def dial(rig, port="http", **options):
    return asyncio.open_connection("127.0.0.1", rig.ports[port], **options)


async def is_answered(reader, writer):
    writer.write(REQUEST)
    with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
        return (await reader.readuntil(b"\r\n\r\nok\n")).startswith(b"HTTP/1.1 200")
    return False


async def until_closed(reader):
    with contextlib.suppress(ConnectionError):
        await asyncio.wait_for(reader.read(), 15)


async def test_both_ports_speak_tls_alone_and_take_up_a_renewed_certificate(tmp_path):
    async with both_ports(tls=issue(tmp_path)) as rig:
        for _ in range(2):
            async with rig.client(ca_file=tmp_path / "ca.pem") as client:
                assert heard(await client.speak("Private.").read()) == "Private."
            context = ssl.create_default_context(cafile=tmp_path / "ca.pem")
            assert await is_answered(*await dial(rig, ssl=context))
            issue(tmp_path)
            await asyncio.sleep(0.6)
        assert not await is_answered(*await dial(rig))
        for options in ({}, {"tls": True}):
            async with rig.client(**options) as client:
                with pytest.raises(FirstwordError, match="UNAVAILABLE"):
                    await client.voices()


def test_a_bad_certificate_names_its_cause(tmp_path):
    files = issue(tmp_path)
    trustme.CA().private_key_pem.write_to_path(files["key_file"])
    with pytest.raises(SetupError, match="are not a PEM certificate and its"):
        watch_certificate(TlsSettings(**files))
    files["key_file"].unlink()
    with pytest.raises(SetupError, match=r"key\.pem: No such file"):
        watch_certificate(TlsSettings(**files))


@pytest.mark.parametrize("port", ["grpc", "http"])
@pytest.mark.parametrize("has_tls", [False, True])
async def test_a_connection_that_never_finishes_its_handshake_is_closed(tmp_path, port, has_tls):
    tls = issue(tmp_path) if has_tls else {}
    async with both_ports(limits={"handshake_s": 0.3}, tls=tls) as rig:
        reader, _writer = await dial(rig, port)
        await until_closed(reader)
        assert reader.at_eof() or reader.exception()


async def test_an_idle_connection_outlasts_the_handshake_limit_but_a_slow_request_does_not():
    async with both_ports(limits={"handshake_s": 0.3}) as rig:
        reader, writer = await dial(rig)
        assert await is_answered(reader, writer)
        await asyncio.sleep(0.6)
        assert await is_answered(reader, writer)
        writer.write(REQUEST[:10])
        await until_closed(reader)


async def test_an_idle_connection_is_closed_but_not_one_with_an_idle_utterance():
    async with both_ports(limits={"idle_connection_s": 1}, text=NEVER_IDLE) as rig:
        async with rig.client() as client:
            speech = client.stream()
            reader, writer = await dial(rig)
            assert await is_answered(reader, writer)
            grpc_reader, grpc_writer = await dial(rig, "grpc")
            grpc_writer.write(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0")
            await until_closed(reader)
            goaway = b"\7\0\0\0\0\0"
            await asyncio.wait_for(grpc_reader.readuntil(goaway), 15)
            grpc_writer.close()
            speech.send("Still here.")
            speech.finalize()
            assert heard(await speech.read()) == "Still here."


async def test_grpc_connections_past_the_limit_are_turned_away_and_the_rest_go_on():
    async with both_ports(limits={"max_connections": 2}) as rig:
        clients = [rig.client() for _ in range(3)]
        assert await clients[0].voices() and await clients[1].voices()
        with pytest.raises(FirstwordError, match="UNAVAILABLE"):
            await clients[2].voices()
        assert await clients[0].voices()
        await asyncio.gather(*(client.close() for client in clients))


async def test_a_message_over_the_limit_is_refused_and_not_retried():
    async with echo_cluster(limits={"max_message_bytes": 1024}) as rig, rig.client() as client:
        for text in ("word " * 300, ["word " * 300]):
            with pytest.raises(FirstwordError, match="RESOURCE_EXHAUSTED.*larger") as caught:
                await client.speak(text).read()
            assert caught.value.retry_after_s is None
        await rig.until_idle()


@pytest.mark.parametrize("method", ["Synthesize", "ListVoices"])
async def test_a_call_that_never_sends_its_request_is_ended(method):
    async with echo_cluster(limits={"handshake_s": 1}) as rig:
        async with grpc.aio.insecure_channel(rig.address) as channel:
            call = channel.stream_stream(f"/firstword.v1.SpeechService/{method}")()
            assert await call.code() == grpc.StatusCode.DEADLINE_EXCEEDED


async def test_a_client_that_stops_reading_is_timed_out(caplog):
    async with echo_cluster(stream={"timeout_s": 0.5}) as rig, rig.client() as client:
        # The bulkiest format, so that few steps fill the buffers on the way.
        speech = client.speak("Never read. " * 8000, encoding="pcm_f32le", sample_rate=48_000)
        await until(lambda: rig.router.utterances)
        await rig.until_idle()
        with pytest.raises(FirstwordError, match="DEADLINE_EXCEEDED"):
            await speech.read()
    assert not caplog.records


def test_a_reserved_port_is_for_the_routers_alone():
    (port,) = free_ports(1)
    with reserve("127.0.0.1", port), socket.socket() as other:
        with pytest.raises(OSError, match="in use"):
            other.bind(("127.0.0.1", port))
        with listen("127.0.0.1", port, shared=True):
            for _ in range(20):
                socket.create_connection(("127.0.0.1", port), timeout=5).close()
            with pytest.raises(SetupError, match="in use"):
                reserve("127.0.0.1", port)
