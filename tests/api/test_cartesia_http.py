import base64
import io
import json
import logging
import wave

import numpy as np
import pytest

from tests.support.audio import decode
from tests.support.doors import audio_of, http, piece, send, socket, until_done
from tests.support.fakes import heard
from tests.support.rig import echo_cluster

CARTESIA_VOICE = "a0e99841-438c-4a64-b679-ae501e7d6091"
DATE = "03/04/2025"


def events_of(body):
    return [json.loads(line[6:]) for line in body.splitlines() if line.startswith("data: ")]


async def speak(rig, client, route, text, **fields):
    """The audio, or the error."""
    asked = piece("a", text, **fields)
    if route == "websocket":
        async with socket(rig, "/tts/websocket") as ws:
            await send(ws, asked)
            messages = await until_done(ws)
        return audio_of(messages, "a") or messages[0]
    answer = await client.post(f"/tts/{route}", json=asked)
    if answer.is_error:
        assert answer.headers["x-request-id"] == answer.json()["request_id"]
        return answer.json()
    return audio_of(events_of(answer.text), "a") if route == "sse" else answer.content


@pytest.mark.parametrize("route", ["bytes", "sse", "websocket"])
async def test_each_route_takes_the_settings_and_names_a_refused_request(route, caplog):
    caplog.set_level(logging.INFO, "firstword")
    async with echo_cluster() as rig, http(rig) as client:
        for fields, said in [
            ({}, "March fourth"),
            ({"locale": "en-GB"}, "third of April"),
            ({"locale": "en-GB", "normalization": "en"}, "third of April"),
            ({"language": "en", "normalization": "en-IN"}, "third of April"),
            ({"locale": "en-GB", "normalization": "en-US"}, "March fourth"),
            ({"normalization": "off"}, DATE),
        ]:
            assert said in heard(await speak(rig, client, route, DATE, **fields)), fields
        plain, half = [
            np.frombuffer(await speak(rig, client, route, "Hi", generation_config=config), "<i2")
            for config in ({}, {"volume": 0.5})
        ]
        np.testing.assert_allclose(half, plain / 2, atol=1)
        for fields, cause in [
            ({"normalization": "sometimes"}, "normalization must be"),
            ({"language": "de", "locale": "en-GB"}, "only in their region"),
            ({"locale": "fr-FR"}, "does not speak"),
            ({"loudness": 3}, "loudness must be"),
            ({"voice": CARTESIA_VOICE}, 'aliases.voices, where "*"'),
        ]:
            error = await speak(rig, client, route, "Hi", **fields)
            assert cause in error["message"] and len(error["request_id"]) == 32
    assert any(error["request_id"] in str(vars(record)) for record in caplog.records)


async def test_events_that_fail_end_with_an_error_and_a_cut():
    async with echo_cluster(text={"segment_s": 1}) as rig, http(rig) as client:
        body, asked = "", piece("a", "These words are all fine to say. " * 3 + "Then poison.")
        async with client.stream("POST", "/tts/sse", json=asked) as answer:
            with pytest.raises(Exception, match="incomplete chunked read"):
                async for text in answer.aiter_text():
                    body += text
        refused = await client.post(
            "/tts/sse", json=asked | {"output_format": {"container": "wav"}}
        )
    first, *_, last = events_of(body)
    assert heard(base64.b64decode(first["data"])).startswith("T")
    assert (last["type"], last["done"]) == ("error", True)
    assert last["request_id"] == answer.headers["x-request-id"]
    assert refused.status_code == 400


async def test_a_whole_file_has_its_true_length():
    async with echo_cluster() as rig, http(rig) as client:
        for container in ("raw", "mp3", "wav"):
            form = {"container": container, "sample_rate": 8000}
            asked = piece("a", "Whole.", output_format=form, stream=False)
            answer = await client.post("/tts/bytes", json=asked)
            assert int(answer.headers["content-length"]) == len(answer.content)
            encoding = container.replace("raw", "pcm_s16le")
            assert len(decode(answer.content, encoding, 8000)) >= 4800
    with wave.open(io.BytesIO(answer.content)) as file:
        assert file.getnframes() == 4800 and heard(file.readframes(4800)) == "Whole."


async def test_voices_are_paged_searched_and_found_by_alias():
    aliases = {"voices": {"*": "other", "mine": "third"}}
    spare = {"voices": {"plain": "de", "third": "de"}}
    async with echo_cluster(spare=spare, aliases=aliases) as rig, http(rig) as client:
        for query, ids, has_more in [
            ("", ["plain", "other", "third"], False),
            ("limit=1&starting_after=plain", ["other"], True),
            ("limit=1&ending_before=third", ["other"], True),
            ("starting_after=third", [], False),
            ("q=THI", ["third"], False),
            ("is_owner=true", [], False),
        ]:
            page = (await client.get(f"/voices?{query}")).json()
            assert ([voice["id"] for voice in page["data"]], page["has_more"]) == (ids, has_more)
        for query in ("limit=0", "starting_after=nobody"):
            assert (await client.get(f"/voices?{query}")).json()["status_code"] == 400
        for asked, name in [("Plain", "plain"), ("mine", "third"), (CARTESIA_VOICE, "other")]:
            assert (await client.get(f"/voices/{asked}")).json()["id"] == name
        assert heard(await speak(rig, client, "bytes", "Hi", voice=CARTESIA_VOICE)) == "Hi"
        assert rig.lm.opened[-1].spec.voice == "other"


async def test_the_root_gives_clients_the_status_and_browsers_the_playground():
    async with echo_cluster() as rig, http(rig) as client:
        for headers in ({"Cartesia-Version": "2025-04-16"}, {"Accept": "application/json"}):
            assert (await client.get("/", headers=headers)).json()["ok"] is True
        for accepted in ("text/html,application/xhtml+xml,*/*;q=0.8", "*/*"):
            page = await client.get("/", headers={"Accept": accepted})
            assert page.headers["content-type"].startswith("text/html")
