import pytest
from google.protobuf.json_format import ParseDict
from websockets.extensions.permessage_deflate import PerMessageDeflate

from firstword.v1 import speech_pb2 as pb
from serve_app.access.keys import Key, digest, write_keys
from tests.support.audio import decode
from tests.support.doors import native_turn, send, socket
from tests.support.fakes import heard, until
from tests.support.hearing import hear
from tests.support.rig import echo_cluster

PATH = "/v1/stream"
START, FINALIZE = {"start": {}}, {"finalize": {}}


async def test_events_are_compressed_proto_json_and_audio_is_plain_binary(monkeypatch):
    compressed, inflate = set(), PerMessageDeflate.decode

    def spy(self, frame, **options):
        compressed.add((frame.opcode.name, frame.rsv1))
        return inflate(self, frame, **options)

    monkeypatch.setattr(PerMessageDeflate, "decode", spy)
    async with echo_cluster() as rig, socket(rig, PATH) as ws:
        await send(ws, {"start": {"word_timings": True, "seed": "7"}}, {"text": "Hi"})
        await send(ws, {"flush": {}}, {"playback": {"bufferedMs": 5.5}}, FINALIZE)
        events, audio = await native_turn(ws)
    kinds = [ParseDict(event, pb.Event()).WhichOneof("kind") for event in events]
    assert kinds == ["started", "words", "first_packet", "flushed", "done"]
    assert (heard(audio), rig.lm.opened[0].spec.seed) == ("Hi", 7)
    assert compressed - {("CLOSE", False)} == {("TEXT", True), ("BINARY", False)}


async def test_a_new_turn_follows_a_cancel_at_once():
    async with echo_cluster() as rig, socket(rig, PATH) as ws:
        await send(ws, START, {"text": "Many words. " * 5000}, {"cancel": {}}, {"cancel": {}})
        await send(ws, START, {"text": "Next."}, FINALIZE)
        assert (await native_turn(ws))[0][-1]["done"]["reason"] == "REASON_CANCELLED"
        assert heard((await native_turn(ws))[1]) == "Next."


async def test_ordinary_turns_keep_the_socket():
    cancel, late = {"cancel": {}}, [{"text": "late"}, {"flush": {}}, FINALIZE]
    async with echo_cluster() as rig, socket(rig, PATH) as ws:
        await send(ws, {"playback": {}}, cancel, *late)  # From before a reconnection.
        for text, silence_ms in [("👍", 100), ("```\ncode\n```", 100), (" ", 0), ("", 0)]:
            await send(ws, START, {"text": text}, FINALIZE)
            events, audio = await native_turn(ws)
            assert events[-1]["done"]["reason"] == "REASON_COMPLETED"
            assert audio == bytes(16 * silence_ms)
        await send(ws, cancel, *late, START, cancel, *late)
        assert (await native_turn(ws))[0][-1]["done"]["reason"] == "REASON_CANCELLED"
        await send(ws, *late, START, {"text": "Next."}, FINALIZE)
        assert heard((await native_turn(ws))[1]) == "Next."


async def test_an_enum_may_be_spelt_as_the_docs_or_the_proto_spell_it():
    arrivals = [{"text_arrival": "WHOLE"}, {"textArrival": "live"}, {"textArrival": 1}, {}]
    async with echo_cluster() as rig, socket(rig, PATH) as ws:
        for name, arrival in zip(["MULAW", "mulaw", "ENCODING_MULAW", "3"], arrivals, strict=True):
            await send(ws, {"start": {"encoding": name} | arrival}, {"text": "Hi"}, FINALIZE)
            events, audio = await native_turn(ws)
            assert (events[0]["started"]["encoding"], len(audio)) == ("ENCODING_MULAW", 1600)


@pytest.mark.parametrize(
    ("messages", "status", "words"),
    [
        ([{"text": "a"}], "INVALID_ARGUMENT", "must be start"),
        ([START, START], "INVALID_ARGUMENT", "twice"),
        ([{"start": {"speed": "secret"}}], "INVALID_ARGUMENT", "'speed'"),
        ([START, {"text": ["secret"]}], "INVALID_ARGUMENT", "not a valid"),
        ([{"start": {"encoding": "secret"}}], "INVALID_ARGUMENT", "one of PCM_S16LE, PCM_F32LE"),
        ([START, {"text": "a " * 999}, FINALIZE, {"text": "secret"}], "INVALID_ARGUMENT", "after"),
        ([{"start": {"voice": "x"}}], "NOT_FOUND", "nearest"),
        ([{"start": {"encoding": 5, "sampleRate": 22_050}}], "INVALID_ARGUMENT", "24000"),
    ],
)
async def test_a_failure_is_told_and_then_the_socket_closes(messages, status, words):
    async with echo_cluster() as rig, socket(rig, PATH) as ws:
        await send(ws, *messages)
        error = (await native_turn(ws))[0][-1]["error"]
        await ws.wait_closed()
        await rig.until_idle()
    assert (error["status"], ws.close_code) == (status, 1008)
    assert words in error["message"] and "secret" not in error["message"]


async def test_a_wrong_key_and_overload(tmp_path):
    write_keys(tmp_path / "keys", [Key(name="a", sha256=digest("k"), max_streams=1)])
    async with echo_cluster(auth={"keys_file": tmp_path / "keys"}) as rig:
        async with socket(rig, PATH) as ws:
            assert (await native_turn(ws))[0][0]["error"]["status"] == "UNAUTHENTICATED"
        async with socket(rig, PATH + "?api_key=k") as one, socket(rig, PATH + "?api_key=k") as two:
            await send(one, START)
            await until(lambda: rig.router.utterances)
            await send(two, START)
            assert (await native_turn(two))[0][0]["error"]["retryAfterMs"] == 1000
            await two.wait_closed()
        await rig.until_idle()
    assert two.close_code == 1013


@pytest.mark.parametrize("encoding", ["mulaw", "alaw", "ogg_opus", "mp3", "aac", "flac", "wav"])
async def test_grpc_has_every_encoding_and_counts_its_duration(encoding):
    async with echo_cluster() as rig:
        result = await hear(rig, 'Hi <break time="10ms"/> you', encoding=encoding)
    assert sum(event.audio.duration_ms for event in result.events) == pytest.approx(610)
    assert 0.61 <= len(decode(result.data, encoding, 8000)) / 8000 < 0.9
