"""Keepalive pings, and who gets a connection when a port is full."""

import asyncio
import contextlib
import ssl

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from serve_app.api.ports import allow_many_sockets
from tests.support.certificates import issue
from tests.support.doors import http, native_turn, piece, send, socket, until_done
from tests.support.fakes import heard, until
from tests.support.rig import NEVER_IDLE, echo_cluster

SETTINGS, PING, GOAWAY = 4, 6, 7
ONE = {"max_connections": 1}


def frame(kind, payload=b"", flags=0):
    return len(payload).to_bytes(3) + bytes([kind, flags, 0, 0, 0, 0]) + payload


async def dial_grpc(rig):
    reader, writer = await asyncio.open_connection(*rig.address.split(":"))
    writer.write(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS))
    return reader, writer


async def is_ping_answered(reader, writer):
    writer.write(frame(PING, bytes(8)))
    while True:
        head = await reader.readexactly(9)
        await reader.readexactly(int.from_bytes(head[:3]))
        if head[3] == GOAWAY or tuple(head[3:5]) == (PING, 1):
            return head[3] == PING


def dial(rig, **options):
    return asyncio.open_connection("127.0.0.1", rig.http_port, **options)


async def get(connection, path):
    """The status, or None if the connection was closed."""
    reader, writer = connection
    writer.write(f"GET {path} HTTP/1.1\r\nHost: x\r\n\r\n".encode())
    with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
        return int(head.split()[1])


async def test_keepalive_pings_are_welcome_with_no_call_open_but_a_flood_is_not():
    async with echo_cluster() as rig:
        connection = await dial_grpc(rig)
        for _ in range(6):
            assert await is_ping_answered(*connection)
            await asyncio.sleep(0.3)
        async with asyncio.timeout(30):
            while await is_ping_answered(*connection):
                pass


@pytest.mark.parametrize("has_tls", [False, True])
async def test_connections_that_ask_nothing_give_way_and_displace_no_client(tmp_path, has_tls):
    allow_many_sockets()
    tls = issue(tmp_path) if has_tls else {}
    context = ssl.create_default_context(cafile=tmp_path / "ca.pem") if has_tls else None
    async with echo_cluster(limits={"max_connections": 2, "handshake_s": 1000}, tls=tls) as rig:
        client = await dial(rig, ssl=context)
        assert await get(client, "/v1/status") == 200
        silent = [await dial(rig) for _ in range(300)]
        for path in ("/readyz", "/v1/status"):
            assert await get(await dial(rig, ssl=context), path) == 200
        for reader, _ in silent[:40]:
            assert await reader.read() == b""
        assert await get(client, "/v1/status") == 200


async def test_the_longest_idle_gives_way_to_a_request_but_not_to_a_probe():
    async with echo_cluster(limits={"max_connections": 2}) as rig:
        first, second, third = [await dial(rig) for _ in range(3)]
        for connection in (first, second, first):
            assert await get(connection, "/v1/status") == 200
        for _ in range(3):
            assert await get(await dial(rig), "/readyz") == 200
        assert await get(third, "/v1/status") == 200
        assert [await get(c, "/v1/status") for c in (first, second, third)] == [200, None, 200]


async def test_a_request_that_never_finishes_arriving_gives_way():
    async with echo_cluster(limits=ONE) as rig:
        reader, writer = await dial(rig)
        head = "POST /tts/bytes HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\nExpect: 100-continue"
        writer.write(f"{head}\r\n\r\n".encode())
        await reader.readuntil(b"Continue\r\n\r\n")
        assert await get(await dial(rig), "/v1/status") == 200
        assert await reader.read() == b""


async def assert_only_probes_get_in(rig):
    async with http(rig) as client:
        refused = await client.get("/v1/status")
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        for path in ("/readyz", "/healthz"):
            assert (await client.get(path)).status_code == 200
    with pytest.raises(InvalidStatus, match="429"):
        await socket(rig, "/v1/stream")


@pytest.mark.parametrize("path", ["/v1/stream", "/tts/websocket"])
async def test_a_socket_gives_way_between_turns_and_never_in_one(path):
    is_native = path == "/v1/stream"
    async with echo_cluster(limits=ONE, text=NEVER_IDLE) as rig, socket(rig, path) as ws:
        await send(ws, {"start": {}} if is_native else piece("a", "Not ", more=True))
        await until(lambda: rig.router.utterances)
        await assert_only_probes_get_in(rig)
        if is_native:
            await send(ws, {"text": "Not cut."}, {"finalize": {}})
            assert heard((await native_turn(ws))[1]) == "Not cut."
        else:
            await send(ws, piece("a", "cut."))
            await until_done(ws)
        await rig.until_idle()
        assert await get(await dial(rig), "/v1/status") == 200
        with pytest.raises(ConnectionClosed, match="1001"):
            await ws.recv()


async def test_a_response_with_speech_in_it_never_gives_way():
    async with echo_cluster(limits=ONE) as rig, http(rig) as client:
        body = {"input": "One more sentence. " * 5000, "response_format": "pcm"}
        async with client.stream("POST", "/v1/audio/speech", json=body):
            await assert_only_probes_get_in(rig)
            assert rig.router.utterances
        await rig.until_idle()
        assert (await client.get("/v1/status")).status_code == 200


async def test_a_full_grpc_port_does_not_fail_the_probe():
    async with echo_cluster(limits=ONE) as rig, rig.client() as client:
        assert await client.voices()
        assert await get(await dial(rig), "/readyz") == 200
