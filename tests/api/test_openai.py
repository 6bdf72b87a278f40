import asyncio
import base64
import io
import json
import threading
import wave

import httpx
import pytest

from serve_app.access.keys import Key, digest, write_keys
from tests.support.audio import decode, stated_s
from tests.support.doors import http
from tests.support.fakes import POISON, until
from tests.support.rig import echo_cluster

ROUTE = "/v1/audio/speech"
HELLO = {"model": "tts-1", "voice": "alloy", "input": "Hello."}
LONG = "One more sentence. " * 500


@pytest.mark.parametrize("name", [None, "opus", "aac", "flac", "wav", "pcm"])
@pytest.mark.parametrize("stream_format", ["audio", "sse"])
async def test_each_format_is_whole_and_at_24_khz(name, stream_format):
    body = HELLO | {"response_format": name, "stream_format": stream_format, "other": 1}
    async with echo_cluster() as rig, http(rig) as client:
        response = await client.post(ROUTE, json=body)
    data = response.content
    if stream_format == "sse":
        *deltas, done = [json.loads(line[6:]) for line in response.text.split("\n\n")[:-1]]
        assert (done["type"], done["usage"]["input_tokens"]) == ("speech.audio.done", 6)
        data = b"".join(base64.b64decode(delta["audio"]) for delta in deltas)
    encoding = {None: "mp3", "opus": "ogg_opus", "pcm": "pcm_s16le"}.get(name, name)
    assert 0.6 <= len(decode(data, encoding, 24_000)) / 24_000 < 0.7


@pytest.mark.parametrize(
    ("change", "status", "param"),
    [
        ({"voice": "nobody"}, 404, "voice"),
        ({"model": "gpt-5"}, 404, "model"),
        ({"input": None}, 400, "input"),
        ({"input": " "}, 400, None),
        ({"input": "Привет, как дела"}, 400, None),
        ({"input": "x" * 2_000_000}, 400, None),
        ({"speed": 4.1}, 400, "speed"),
        ({"speed": 0.2}, 400, "speed"),
        ({"loudness": -5}, 400, "loudness"),
        ({"ref_audio": "http://127.0.0.1:1/secret.wav", "ref_text": "Hi"}, 400, "ref_audio"),
        ({"ref_text": "secret"}, 400, "ref_text"),
        ({"speed": 1e300}, 400, "speed"),
        ({"response_format": "secret"}, 400, "response_format"),
        ({"input": POISON}, 500, None),
    ],
    ids=range(14),
)
async def test_a_refusal_comes_before_the_200(change, status, param):
    async with echo_cluster() as rig, http(rig) as client:
        response = await client.post(ROUTE, json=HELLO | change)
        await rig.until_idle()
    assert (response.status_code, response.json()["error"]["param"]) == (status, param)
    assert set(response.json()["error"]) == {"message", "type", "param", "code"}
    assert "secret" not in response.text and POISON not in response.text


async def test_keys_and_overload(tmp_path):
    write_keys(tmp_path / "keys", [Key(name="a", sha256=digest("right"))])
    async with echo_cluster(rtf=0.5, auth={"keys_file": tmp_path / "keys"}) as rig:
        async with http(rig) as client:
            for path in ("/v1/models", "/v1/audio/voices"):
                assert (await client.get(path)).status_code == 401
            assert (await client.post(ROUTE, json=HELLO)).status_code == 401
            assert (await client.post("/tts/bytes", json={})).json()["status_code"] == 401
        async with http(rig, headers={"Authorization": "Bearer right"}) as client:
            assert (await client.get("/v1/other")).json()["error"]["code"] == "not_found"
            assert (await client.get("/v1/models")).json()["data"][0]["id"] == "echo"
            async with client.stream("POST", ROUTE, json=HELLO | {"input": LONG * 10}):
                refused = await client.post(ROUTE, json=HELLO)
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
            await rig.until_idle()  # The one that hung up.


async def test_aliases_instructions_and_a_voice_of_another_model():
    aliases = {"voices": {"nova": "other"}, "models": {"tts-1-hd": "spare"}}
    spare = {"takes_instruction": True, "voices": {"plain": "en-US", "alloy": "en-US"}}
    async with echo_cluster(aliases=aliases, spare=spare) as rig, http(rig) as client:
        for change in ({"voice": {"id": "nova"}}, {"voice": "ash"}, {}, {"model": "tts-1-hd"}):
            response = await client.post(ROUTE, json=HELLO | {"instructions": "Sing."} | change)
            assert response.status_code == 200
    said = [
        [(stream.spec.voice, stream.spec.instruction) for stream in lm.engine.opened]
        for lm in rig.of("lm") + rig.of("lm", "spare")
    ]
    assert said == [[("other", ""), ("plain", "")], [("alloy", "Sing.")] * 2]


async def test_emoji_alone_get_a_short_silence():
    async with echo_cluster() as rig, http(rig) as client:
        response = await client.post(ROUTE, json=HELLO | {"input": "🎉", "response_format": "pcm"})
    assert response.content == bytes(4800)


@pytest.mark.parametrize("stream_format", ["audio", "sse"])
async def test_a_failure_after_the_200_breaks_the_response(stream_format):
    body = HELLO | {"input": f"{LONG[:950]} {POISON}", "stream_format": stream_format}
    async with echo_cluster() as rig, http(rig) as client:
        async with client.stream("POST", ROUTE, json=body) as response:
            assert response.status_code == 200
            with pytest.raises(httpx.TransportError):
                await response.aread()


async def test_a_client_that_hangs_up_before_any_audio_frees_its_seats():
    release = threading.Event()
    async with echo_cluster() as rig, http(rig) as client:
        rig.lm.before_step = lambda batch: release.wait(5)
        call = asyncio.create_task(client.post(ROUTE, json=HELLO))
        await until(lambda: rig.lm.batches)
        call.cancel()
        await until(lambda: not rig.router.utterances, 3)
        release.set()


@pytest.mark.parametrize(
    ("form", "encoding"),
    [
        ({"container": "raw", "encoding": "pcm_alaw"}, "alaw"),
        ({"container": "wav", "encoding": "pcm_f32le"}, "wav"),
        ({"container": "mp3", "bit_rate": 64_000}, "mp3"),
    ],
)
async def test_cartesia_bytes(form, encoding):
    body = {"transcript": "Hello.", "output_format": form | {"sample_rate": 16_000}}
    async with echo_cluster() as rig, http(rig) as client:
        samples = decode((await client.post("/tts/bytes", json=body)).content, encoding, 16_000)
    assert 0.6 <= len(samples) / 16_000 < 0.75
    assert samples[4000:6000].mean() == pytest.approx(ord("l") / 256, abs=0.05)


@pytest.mark.parametrize("name", ["mp3", "opus", "flac", "wav"])
async def test_a_whole_file_states_its_true_length(name):
    async with echo_cluster() as rig, http(rig) as client:
        response = await client.post(ROUTE, json=HELLO | {"response_format": name, "stream": False})
    data = response.content
    assert int(response.headers["content-length"]) == len(data)
    assert stated_s(data) == pytest.approx(0.6, abs=0.01)
    if name == "wav":
        with wave.open(io.BytesIO(data)) as wav:
            assert wav.getnframes() == 14_400


async def test_a_whole_file_that_fails_late_is_an_error_and_no_file():
    body = HELLO | {"input": f"Hello. <break/> {POISON}", "stream": False}
    async with echo_cluster() as rig, http(rig) as client:
        assert (await client.post(ROUTE, json=body)).status_code == 500
        await rig.until_idle()


@pytest.mark.parametrize(("speed", "style"), [(0.25, "Friendly"), (4, "ALERT"), (3, "")])
async def test_speed_has_openais_range(speed, style):
    body = HELLO | {"input": "x" * 12, "speed": speed, "instructions": style}
    async with echo_cluster() as rig, http(rig) as client:
        response = await client.post(ROUTE, json=body | {"response_format": "pcm"})
    assert len(response.content) / 48_000 == pytest.approx(1.2 / speed, abs=0.01)


async def test_models_are_listed_and_found_by_name():
    async with echo_cluster() as rig, http(rig) as client:
        listed = (await client.get("/v1/audio/models")).json()
        assert [model["id"] for model in listed["models"]] == ["echo"]
        for name, found in (("Owner/ECHO", "echo"), ("tts-1", "tts-1")):
            assert (await client.get(f"/v1/models/{name}")).json()["id"] == found
        missing = await client.get("/v1/models/ecko")
    assert missing.status_code == 404 and "nearest: echo" in missing.json()["error"]["message"]


async def test_a_clip_too_long_to_read_is_also_told_how_to_clone():
    async with echo_cluster(text={"max_chars": 100}) as rig, http(rig) as client:
        response = await client.post(ROUTE, json=HELLO | {"ref_audio": "A" * 20_000})
    assert response.status_code == 400
    assert "over the limit" in response.text and "PUT /v1/voices/NAME" in response.text
