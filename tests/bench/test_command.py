"""The command, against the in-process cluster and against another maker's kind of server."""

import asyncio
import contextlib
import json
import os
import sys

import click
import numpy as np
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from click.testing import CliRunner

from serve_app.audio.pcm import wav_header
from serve_app.bench.runner import run
from serve_app.bench.workload import Workload
from serve_app.cli.main import cli
from serve_app.errors import SetupError
from serve_app.utterance.utterance import Utterance
from tests.support.ports import free_ports
from tests.support.rig import echo_cluster

BRIEF = ("--rate", 30, "--duration", 0.15)
ARRIVALS = len(Workload(rate=30, duration_s=0.15).arrivals_s())
WAV = wav_header("s16le", 16_000) + np.repeat([0, 9000], [4000, 12_000]).astype("<i2").tobytes()
DOORS = ("http", "ws", "grpc")


@pytest.fixture
def bench(tmp_path):
    async def invoke(*arguments):
        path = tmp_path / "out.json"
        words = ["bench", "--json", *map(str, (path, *arguments))]
        options = {"catch_exceptions": False, "standalone_mode": False}
        result = await asyncio.to_thread(CliRunner().invoke, cli, words, **options)
        return json.loads(path.read_text()), result.output

    return invoke


def url_of(rig, door):
    socket = f"ws://127.0.0.1:{rig.http_port}/v1/stream"
    return {"http": rig.url, "ws": socket, "grpc": f"grpc://{rig.address}"}[door]


async def speak_wav(number):
    return web.Response(body=WAV, content_type="audio/wav")


@contextlib.asynccontextmanager
async def mock(answer=speak_wav):
    async def handle(request):
        seen.append(await request.json() | {"key": request.headers.get("authorization")})
        return await answer(len(seen))

    app, seen = web.Application(), []
    app.router.add_post("/v1/audio/speech", handle)
    async with TestServer(app) as server:
        yield f"http://127.0.0.1:{server.port}", seen


@pytest.mark.parametrize("door", DOORS)
@pytest.mark.parametrize("feed", [(), ("--tokens-per-s", 200, "--stall-share", 0)])
async def test_every_door_hears_all_of_the_text(bench, door, feed):
    async with echo_cluster() as rig:
        result, output = await bench(url_of(rig, door), *BRIEF, *feed)
    (summary,) = result["runs"]
    assert (summary["heard"], summary["errors"]) == (ARRIVALS, {})
    num_chars = sum(len(Workload().prompt(number).text) for number in range(ARRIVALS))
    assert summary["audio_s"] == pytest.approx(0.1 * num_chars, rel=0.05)  # The echo's pace.
    assert f"from the {'first token' if feed else 'request'}" in output
    assert "cpu_s_per_audio_s" not in summary


@pytest.mark.parametrize("door", DOORS)
async def test_a_cancel_stops_the_server_in_mid_speech(door, monkeypatch):
    monkeypatch.setattr("serve_app.bench.workload._CANCEL_AT", (0.001, 0.002))
    reported, streams = [], door != "http"
    monkeypatch.setattr(
        Utterance,
        "report_playback",
        lambda *told: reported.append(told),
    )
    workload = Workload(
        duration_s=0.01, sentences=40, tokens_per_s=100, cancel_share=1, reports_playback=streams
    )
    async with echo_cluster() as rig:
        (record,) = (await run(url_of(rig, door), workload)).heard
        await rig.until_idle()
    assert 0 < record.unheard_s < record.audio_s < 0.09 * len(record.text)
    assert (record.cancel_to_silence_s is not None) == bool(reported) == streams


@pytest.mark.parametrize("door", DOORS)
async def test_a_wrong_or_dead_server_is_one_line(bench, door):
    async with echo_cluster() as rig:
        with pytest.raises(SetupError, match=r"^.*(404|NOT_FOUND).*plain.*$"):
            await bench(url_of(rig, door), "--voice", "plane")
    with pytest.raises(SetupError, match=r"^.*did not speak: CONNECTION.*$"):
        await bench(f"{door}://127.0.0.1:{free_ports(1)[0]}")


@pytest.mark.parametrize("path", ["", "/v1/", "/v1/audio/speech"])
async def test_another_server_is_asked_in_openais_words_and_its_wav_is_read(bench, path):
    names = ("--model", "m", "--voice", "v", "--api-key", "k", "--format", "wav")
    traced = ("--sentences", 2, "--tokens-per-s", 1000, "--stall-share", 0)
    async with mock() as (url, seen):
        (summary,) = (await bench(url + path, *BRIEF, *names, *traced))[0]["runs"]
    assert len(seen) == 1 + 2 * ARRIVALS
    asked = {"model": "m", "voice": "v", "response_format": "wav", "key": "Bearer k"}
    assert seen[0] == asked | {"input": "Hello there."}
    assert summary["audio_s"] == 2 * ARRIVALS
    assert summary["first_audio_ms"]["p50"] >= 250  # The WAV's own silence.


async def test_a_curve_and_a_capacity_with_cost_jitter_and_a_plot(bench, tmp_path):
    more = ("--rate", 10, "--capacity", "--max-listeners", 2, "--jitter-ms", 1)
    async with mock() as (url, _):
        plot = tmp_path / "out.png"
        result, output = await bench(url, *BRIEF, *more, "--pid", os.getpid(), "--plot", plot)
    assert [summary["workload"]["rate"] for summary in result["runs"]] == [30, 10]
    assert "cpu_s_per_audio_s" in result["runs"][0]
    assert "Simulated jitter" in output and "Capacity: at least 2" in output
    assert plot.read_bytes().startswith(b"\x89PNG")


async def test_arrivals_do_not_wait_for_answers_and_refusals_are_not_errors(bench):
    all_came = asyncio.Event()

    async def answer(number):
        if number == 1 + ARRIVALS:
            all_came.set()
        if number > 1:
            await all_came.wait()
        status = {2: 429, 3: 500}.get(number)
        return web.Response(status=status) if status else await speak_wav(number)

    async with mock(answer) as (url, _):
        (summary,) = (await bench(url, *BRIEF))[0]["runs"]
    assert (summary["refusals"], summary["errors"]) == (1, {"HTTP 500": 1})


@pytest.mark.parametrize(
    ("response", "told"),
    [
        ({"status": 429}, "HTTP 429"),
        ({"status": 307, "headers": {"location": "/elsewhere"}}, "HTTP 307"),
        ({"text": "<html>Welcome</html>"}, "BAD_AUDIO"),
        ({"body": b"ID3" + bytes(99)}, "BAD_AUDIO"),
        ({"body": bytes(4800)}, "NO_AUDIO"),
        (None, "TIMEOUT"),
    ],
)
async def test_a_server_that_does_not_speak_gets_no_load(bench, response, told):
    async def answer(number):
        return web.Response(**response) if response else await asyncio.Future()

    async with mock(answer) as (url, seen):
        with pytest.raises(SetupError, match=told):
            await bench(url, "--timeout", 15 if response else 0.2)
    assert len(seen) <= 1


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (("--plot", "out.png"), r"firstword\[bench\]"),
        (("--plot", "missing/out.png"), "cannot write"),
        (("--rate", "nan"), "finite"),
        (("--rate", 1e6), "100,000"),
        (("--report-playback",), "ws://"),
    ],
)
async def test_a_mistake_is_told_before_any_request(bench, arguments, told, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    async with mock() as (url, seen):
        with pytest.raises((SetupError, click.ClickException), match=told):
            await bench(url, *arguments)
    assert not seen
