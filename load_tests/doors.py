"""First audio through each door against gRPC's, in turns, and one router with 1,000 sockets."""

import asyncio
import contextlib
import json
import statistics
import time
from collections.abc import Awaitable, Callable

import aiohttp
import grpc
import psutil

from firstword.v1 import speech_pb2 as pb
from firstword.v1.speech_pb2_grpc import SpeechServiceStub
from serve_app.api.ports import allow_many_sockets
from tests.support.cluster import Cluster

TEXT = "The morning train was late again, so we walked."
RATE, ROUNDS, NUM_SOCKETS = 24_000, 30, 1000
_SETTLE_S = 0.05
_FORMAT = {"container": "raw", "encoding": "pcm_s16le", "sample_rate": RATE}

# Speaks with a seed over an open connection, and returns when the first audio came.
Door = Callable[[int], Awaitable[float]]


def over_grpc(stub: SpeechServiceStub) -> Door:
    async def speak(seed: int) -> float:
        request = pb.SynthesizeRequest(text=TEXT, options=pb.Options(seed=seed, sample_rate=RATE))
        times = [time.perf_counter() async for r in stub.Synthesize(request) if r.event.audio.data]
        return times[0]

    return speak


def over_http(session: aiohttp.ClientSession, path: str, body: dict) -> Door:
    async def speak(seed: int) -> float:
        async with session.post(path, json=body | {"seed": seed}) as response:
            response.raise_for_status()
            times = [time.perf_counter() async for _ in response.content.iter_any()]
        return times[0]

    return speak


def over_cartesia(ws: aiohttp.ClientWebSocketResponse, text: str = TEXT) -> Door:
    async def speak(seed: int) -> float:
        asked = {"context_id": str(seed), "transcript": text, "output_format": _FORMAT}
        await ws.send_json(asked | {"seed": seed, "add_timestamps": True})
        times = []
        while not (message := await ws.receive_json())["done"]:
            times += [time.perf_counter()] * (message["type"] == "chunk")
        return times[0]

    return speak


def over_stream(ws: aiohttp.ClientWebSocketResponse) -> Door:
    async def speak(seed: int) -> float:
        for request in ({"start": {"seed": seed, "sampleRate": RATE}}, {"text": TEXT}):
            await ws.send_json(request)
        await ws.send_json({"finalize": {}})
        times = []
        while isinstance(data := (await ws.receive()).data, bytes) or "done" not in json.loads(
            data
        ):
            times += [time.perf_counter()] * isinstance(data, bytes)
        return times[0]

    return speak


async def compare(doors: dict[str, Door]) -> None:
    times: dict[str, list[float]] = {name: [] for name in doors}
    for seed in range(ROUNDS):
        for name, speak in doors.items():
            await asyncio.sleep(_SETTLE_S)
            started = time.perf_counter()
            times[name].append(1000 * (await speak(seed) - started))
    medians = {name: statistics.median(values) for name, values in times.items()}
    for name, ms in medians.items():
        print(f"  {name:24} {ms:5.1f} ms, {ms - medians['gRPC']:+.1f} against gRPC")


async def measure(cluster: Cluster) -> None:
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        channel = await enter(grpc.aio.insecure_channel(cluster.address))
        connector = aiohttp.TCPConnector(limit=0)
        session = await enter(aiohttp.ClientSession(cluster.url, connector=connector))
        openai = {"input": TEXT, "response_format": "pcm"}
        cartesia = {"transcript": TEXT, "output_format": _FORMAT}
        doors = {
            "gRPC": over_grpc(SpeechServiceStub(channel)),
            "POST /v1/audio/speech": over_http(session, "/v1/audio/speech", openai),
            "POST /tts/bytes": over_http(session, "/tts/bytes", cartesia),
            "WS /tts/websocket": over_cartesia(await enter(session.ws_connect("/tts/websocket"))),
            "WS /v1/stream": over_stream(
                await enter(session.ws_connect("/v1/stream", compress=15))
            ),
        }
        print(f"First audio as 24 kHz PCM, median of {ROUNDS} (target: within 10 ms of gRPC):")
        await compare(doors)

        router = psutil.Process(cluster.replicas("router")[0]["pid"])
        before = router.memory_info().rss
        sockets = [await enter(session.ws_connect("/tts/websocket")) for _ in range(NUM_SOCKETS)]
        each_kb = (router.memory_info().rss - before) / NUM_SOCKETS / 1000
        print(f"With {NUM_SOCKETS} more sockets open, at {each_kb:.0f} kB each:")
        await compare({name: doors[name] for name in ("gRPC", "WS /tts/websocket")})
        # A turn of a pause alone is admitted and answered, but costs the model nothing.
        answers = [await over_cartesia(ws, '<break time="20ms"/>')(0) for ws in sockets]
        print(f"  {len(answers)} of them then answered a turn")


if __name__ == "__main__":
    allow_many_sockets()
    with Cluster() as running:
        asyncio.run(measure(running))
