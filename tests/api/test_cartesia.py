import json
import logging

import pytest
from websockets.exceptions import ConnectionClosedOK, InvalidStatus

from serve_app.access.keys import Key, digest, write_keys
from tests.support.doors import audio_of, piece, send, socket, until_done
from tests.support.fakes import heard, until
from tests.support.rig import NEVER_IDLE, echo_cluster

PATH = "/tts/websocket"
LONG = "One more sentence. " * 5000


def outline(messages):
    return [(m["type"], m["status_code"], m["done"]) for m in messages]


async def test_contexts_share_a_socket_and_words_come_before_their_audio():
    async with echo_cluster(text=NEVER_IDLE) as rig, socket(rig, PATH) as ws:
        await send(
            ws,
            piece("a", "It is $5 mil", more=True, add_timestamps=True),
            piece("b", "Other.", voice={"mode": "id", "id": "other"}),
            piece("a", "lion now.", voice="ignored"),
        )
        messages = await until_done(ws, 2)
        assert not ws.protocol.extensions
    assert heard(audio_of(messages, "a")) == "It is five million dollars now."
    assert heard(audio_of(messages, "b")) == "Other."
    words = []
    for number, message in enumerate(messages):
        if times := message.get("word_timestamps"):
            words += times["words"]
            assert times["start"][0] >= len(audio_of(messages[:number], "a")) / 16_000 - 0.001
    assert words == ["It", "is", "$5", "million", "now."]


async def test_cut_sentences_are_spoken_at_once_and_only_asked_flushes_are_answered():
    async with echo_cluster(text=NEVER_IDLE) as rig, socket(rig, PATH) as ws:
        await send(ws, piece("a", "One.", more=True, max_buffer_delay_ms=0))
        await until(lambda: rig.decoder.num_frames == 4)
        await send(
            ws, piece("a", "Two.", True, flush=True), piece("a", "Six.", True), piece("a", "")
        )
        messages = await until_done(ws)
    (flushed,) = [n for n, message in enumerate(messages) if message["type"] == "flush_done"]
    assert heard(audio_of(messages[:flushed], "a")) == "One.Two."
    assert (messages[flushed]["flush_id"], len(rig.lm.opened)) == (1, 3)
    assert {m["flush_id"] for m in messages[:flushed]} == {1}
    assert {m["flush_id"] for m in messages[flushed + 1 : -1]} == {2}


async def test_a_buffer_delay_shortens_the_timer():
    async with echo_cluster(text=NEVER_IDLE) as rig, socket(rig, PATH) as ws:
        await send(ws, piece("a", "Held", more=True, max_buffer_delay_ms=30))
        await until(lambda: rig.decoder.num_frames == 4)


@pytest.mark.parametrize("has_started", [False, True])
async def test_a_cancel_frees_the_stages_and_the_next_turn_is_whole(has_started):
    async with echo_cluster() as rig, socket(rig, PATH) as ws:
        await send(ws, piece("a", LONG, more=True))
        if has_started:
            await ws.recv()
        await send(ws, {"context_id": "a", "cancel": True}, piece("b", "Next.", voice={"id": None}))
        await send(ws, {"context_id": "unknown", "cancel": True})
        messages = await until_done(ws, 2)
        await rig.until_idle()
    assert heard(audio_of(messages, "b")) == "Next."
    assert len(audio_of(messages, "a")) < 1600 * len(LONG) / 10


@pytest.mark.parametrize(
    ("texts", "num_bytes"), [([""], 0), ([" ", " "], 0), (["🎉"], 1600), (["🎉", ""], 1600)]
)
async def test_turns_with_nothing_to_say(texts, num_bytes):
    async with echo_cluster() as rig, socket(rig, PATH) as ws:
        await send(ws, *(piece("a", text, n + 1 < len(texts)) for n, text in enumerate(texts)))
        messages = await until_done(ws)
    assert outline(messages)[-1] == ("done", 200, True)
    assert audio_of(messages, "a") == bytes(num_bytes)


async def test_overload_refuses_one_context_and_drops_the_rest_of_its_turn():
    async with echo_cluster(rtf=0.5, text=NEVER_IDLE) as rig, socket(rig, PATH) as ws:
        await send(ws, piece("a", "Held", more=True))
        await until(lambda: rig.router.utterances)
        await send(ws, piece("b", "Refused. ", more=True))
        assert outline(await until_done(ws)) == [("error", 429, False), ("done", 429, True)]
        await send(ws, piece("a", ""))
        assert heard(audio_of(await until_done(ws), "a")) == "Held"
        await rig.until_idle()
        await send(ws, piece("b", "Dropped. ", True), piece("b", ""), piece("b", "Again."))
        assert heard(audio_of(await until_done(ws), "b")) == "Again."


async def test_a_bad_message_fails_its_own_context_alone():
    limits = {"max_contexts": 2}
    async with echo_cluster(text=NEVER_IDLE, limits=limits) as rig, socket(rig, PATH) as ws:
        await send(ws, piece("good", "Who", more=True), piece("late", "A", more=True))
        await ws.send("{not json")
        assert outline([json.loads(await ws.recv())]) == [("error", 400, False)]
        for bad, status in [
            (piece("third", "Hi"), 429),
            (piece("late", 5), 400),
            (piece("x", "Hi", voice="nobody"), 404),
            (piece("x", "Hi", output_format={"container": "mp3"}), 400),
        ]:
            await send(ws, bad)
            assert outline(await until_done(ws)) == [
                ("error", status, False),
                ("done", status, True),
            ]
        await send(ws, piece("good", "le\ud83d."))
        assert heard(audio_of(await until_done(ws), "good")) == "Whole."


async def test_keys_in_three_places_and_in_no_log(tmp_path, caplog):
    for name in ("uvicorn.error", "firstword"):
        caplog.set_level(logging.DEBUG, name)
    write_keys(tmp_path / "keys", [Key(name="a", sha256=digest("hush"))])
    async with echo_cluster(auth={"keys_file": tmp_path / "keys"}) as rig:
        for query, headers in [
            ("?api_key=hush", {}),
            ("", {"X-API-Key": "hush"}),
            ("", {"Authorization": "Bearer hush"}),
        ]:
            async with socket(rig, PATH + query, additional_headers=headers) as ws:
                await send(ws, piece("a", "Swordfish."))
                assert heard(audio_of(await until_done(ws), "a")) == "Swordfish."
        with pytest.raises(InvalidStatus, match="401"):
            await socket(rig, PATH + "?api_key=hushed")
    assert "hush" not in caplog.text and "Swordfish" not in caplog.text


@pytest.mark.parametrize("why", ["drain", "age", "idle"])
async def test_a_socket_closes_between_turns_and_never_inside_one(why):
    limits = {"age": {"connection_age_s": 1}, "idle": {"idle_connection_s": 1}}.get(why, {})
    async with echo_cluster(text=NEVER_IDLE, limits=limits) as rig:
        async with socket(rig, PATH) as ws, socket(rig, PATH) as unused:
            await send(ws, piece("a", "Who", more=True))
            await until(lambda: rig.router.utterances)
            if why == "drain":
                rig.http.retire()
            await unused.wait_closed()
            await send(ws, piece("a", "le."))
            assert heard(audio_of(await until_done(ws), "a")) == "Whole."
            with pytest.raises(ConnectionClosedOK, match="1001"):
                await ws.recv()


async def test_an_id_is_free_after_a_cancel_or_a_malformed_last_piece():
    async with echo_cluster(text=NEVER_IDLE) as rig, socket(rig, PATH) as ws:
        await send(ws, piece("a", "Hi", more=True), piece("a", 5))
        assert outline(await until_done(ws))[-1] == ("done", 400, True)
        await send(ws, piece("a", "Hi", True), {"context_id": "a", "cancel": True}, piece("a", ""))
        await until_done(ws)
        await send(ws, piece("a", "Again."))
        assert heard(audio_of(await until_done(ws), "a")) == "Again."
