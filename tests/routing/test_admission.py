"""Who is let in, through the real routers and stage servers."""

import asyncio
import time

import grpc
import pytest

from firstword import AsyncClient, FirstwordError
from firstword.v1 import speech_pb2 as pb
from firstword.v1 import stages_pb2_grpc
from serve_app.access.keys import Key, digest, write_keys
from serve_app.models.base import DecoderShape
from serve_app.replicas.reservation import Reservation
from serve_app.stages.wire import TOKEN_HEADER
from serve_app.utterance.playback import Playback
from tests.support.fakes import POISON, EchoLm, heard, until
from tests.support.rig import NEVER_IDLE, echo_cluster


async def enter(client):
    """An utterance that is speaking, or the refusal."""
    speech = client.stream()
    speech.send("Holding on ")
    try:
        await anext(aiter(speech))
    except FirstwordError as error:
        return error
    return speech


async def fill(client):
    held = []
    while not isinstance(answer := await enter(client), FirstwordError):
        held.append(answer)
    return held, answer


@pytest.fixture
def keys(tmp_path):
    def write(**limits):
        entries = [Key(name=name, sha256=digest(name), **own) for name, own in limits.items()]
        write_keys(tmp_path / "keys.yaml", entries)
        return {"keys_file": tmp_path / "keys.yaml"}

    return write


async def test_new_work_is_refused_past_the_limit_and_let_in_again_well_below_it():
    async with echo_cluster(99, rtf=0.039, text=NEVER_IDLE) as rig, rig.client() as client:
        held, refusal = await fill(client)
        assert len(held) == 20
        assert (refusal.code.name, refusal.retry_after_s) == ("RESOURCE_EXHAUSTED", 1)
        assert "RTF to 0.82, over 0.80" in refusal.message
        for is_refused in (True, True, False):  # 0.72 is 18 streams.
            held.pop().cancel()
            await until(lambda: all(stage.num_seats == len(held) for stage in rig.stages))
            assert isinstance(await enter(client), FirstwordError) == is_refused


async def test_a_burst_through_several_routers_fills_the_replicas_and_no_more():
    settings = {"text": NEVER_IDLE, "admission": {"max_wait_ms": 0}}
    async with echo_cluster(replicas=2, routers=3, rtf=0.15, **settings) as rig:
        clients = [rig.client(router) for router in range(3)]
        answers = await asyncio.gather(*(enter(client) for client in clients * 20))
        num_admitted = sum(not isinstance(answer, FirstwordError) for answer in answers)
        assert 8 <= num_admitted <= 10
        await until(lambda: sum(stage.num_seats for stage in rig.stages) == 2 * num_admitted)
        assert max(stage.num_seats for stage in rig.stages) == 5
        await asyncio.gather(*(client.close() for client in clients))
        await rig.until_idle()


@pytest.mark.parametrize(
    ("setup", "expected"),
    [
        ({"rtf": 0.09}, 8),
        ({"rtf": 0.09, "device": "one GPU"}, 4),
        ({"rtf": 5}, 1),  # An idle replica always admits one.
        ({"rtf": 5, "device": "one GPU"}, 1),
        ({"rtf": 0.09, "replicas": 2}, 16),
        ({"rtf": 0.09, "replicas": 2, "admission": {"headroom_replicas": 1}}, 8),
        ({"rtf": 5, "admission": {"max_rtf": None}}, 16),  # Then only max_streams limits it.
    ],
)
async def test_how_many_fit(setup, expected):
    async with echo_cluster(text=NEVER_IDLE, **setup) as rig, rig.client() as client:
        assert rig.router.room.count() == {"echo": expected}
        assert len((await fill(client))[0]) == expected
        assert rig.router.room.count() == {"echo": 0}


async def test_writes_that_race_with_a_refusal_do_not_hide_it():
    async with echo_cluster(1, text=NEVER_IDLE) as rig, rig.client() as client:
        _holder = await enter(client)
        for _ in range(50):
            with pytest.raises(FirstwordError, match="RESOURCE_EXHAUSTED"):
                await client.speak(["word "] * 50).read()


async def test_a_router_whose_loop_lags_refuses():
    async with echo_cluster(text=NEVER_IDLE) as rig, rig.client() as client:
        _holder = await enter(client)
        meter = asyncio.create_task(rig.router.lag.run())
        while rig.router.lag.lag_s < 0.3:
            await asyncio.sleep(0.01)
            time.sleep(0.5)
        meter.cancel()
        assert "the router is overloaded" in (await enter(client)).message


async def test_batch_work_is_refused_first(keys):
    auth = keys(live={}, bulk={"priority": "batch"})
    async with echo_cluster(rtf=0.095, auth=auth, text=NEVER_IDLE) as rig:
        async with rig.client(api_key="bulk") as bulk, rig.client(api_key="live") as live:
            held = [(await fill(client))[0] for client in (bulk, live)]
            assert list(map(len, held)) == [6, 2]


async def test_a_degraded_model_sheds_batch_work_and_takes_fixed_steps(keys):
    async with echo_cluster(auth=keys(live={}, bulk={"priority": "batch"})) as rig:
        async with rig.client(api_key="bulk") as bulk, rig.client(api_key="live") as live:
            for _ in range(2):
                assert await bulk.speak("Fine.").read()
                with pytest.raises(FirstwordError, match="INTERNAL"):
                    await live.speak(POISON).read()
            assert "degraded" in (await enter(bulk)).message
            # The LM says it all in one step, since a packet is shorter whenever the LM is behind.
            rig.lm.before_step = lambda batch: batch.update(dict.fromkeys(batch, 30))
            packets = [heard(packet) async for packet in live.speak("x" * 30)]
            assert packets == ["x" * 6] * 5


@pytest.mark.parametrize("secret", [None, "wrong"])
async def test_a_missing_or_wrong_key_is_unauthenticated(keys, secret):
    async with echo_cluster(auth=keys(good={})) as rig, rig.client(api_key=secret) as client:
        for call in (client.voices(), client.speak("Hi").read(), client.speak(["Hi"]).read()):
            with pytest.raises(FirstwordError, match="UNAUTHENTICATED"):
                await call
        assert not rig.lm.opened


async def test_keys_follow_their_file_and_outlast_a_broken_one(keys):
    async with echo_cluster(auth=keys(old={}), text=NEVER_IDLE) as rig:
        async with rig.client(api_key="old") as old, rig.client(api_key="new") as new:
            speech = await enter(old)
            file = keys(new={})["keys_file"]
            await asyncio.sleep(0.6)
            assert (await enter(old)).code.name == "UNAUTHENTICATED"
            file.write_text("keys: [")
            await asyncio.sleep(0.6)
            assert await new.voices()
            speech.finalize()
            assert heard(await speech.read()).strip().endswith(" on")


async def test_a_keys_limits_bind_that_key_alone(keys):
    auth = keys(few={"max_streams": 2}, slow={"chars_per_minute": 60}, free={})
    async with echo_cluster(auth=auth, text=NEVER_IDLE) as rig:
        few, slow, free = (rig.client(api_key=name) for name in ("few", "slow", "free"))
        held, refusal = await fill(few)
        assert (len(held), refusal.message) == (2, "the key is at its limit of 2 streams")
        assert len(heard(await slow.speak("x " * 50).read()).split()) == 50
        refusal = await enter(slow)
        assert refusal.code.name == "RESOURCE_EXHAUSTED"
        assert 20 < refusal.retry_after_s <= 40
        assert await free.speak("Fine.").read()
        held[0].cancel()
        await until(lambda: len(rig.router.utterances) == 1)
        assert await few.speak("Fine.").read()
        await asyncio.gather(few.close(), slow.close(), free.close())


@pytest.mark.parametrize("metadata", [(), ((TOKEN_HEADER, "guess"),)])
async def test_a_stage_port_serves_only_routers(metadata):
    async with echo_cluster() as rig:
        async with grpc.aio.insecure_channel(rig.stages[0].replica.address) as channel:
            call = stages_pb2_grpc.StageServiceStub(channel).Link(metadata=metadata)
            assert await call.code() == grpc.StatusCode.UNAUTHENTICATED
        assert rig.stages[0].replica.token not in str(rig.router.pool.describe())


async def test_on_crowded_replicas_first_audio_waits_for_a_head_start_but_not_for_ever():
    async with echo_cluster(rtf=0.1, text=NEVER_IDLE) as rig, rig.client() as client:

        async def first_packet(text):
            async with client.stream() as speech:
                speech.send(text)
                return heard(await anext(aiter(speech)))

        assert len(await first_packet("x" * 30 + " ")) == 1
        others = [await enter(client) for _ in range(2)]
        assert len(await first_packet("x" * 30 + " ")) == 1  # There is room to spare.
        others += [await enter(client) for _ in range(3)]
        assert len(await first_packet("x" * 30 + " ")) >= 5
        assert (await first_packet("x ")).strip() == "x"  # All that there is to say.


async def test_a_replica_whose_cache_is_short_refuses_until_it_has_room(monkeypatch):
    room = [2]
    monkeypatch.setattr(EchoLm, "num_fitting", property(lambda _: room[0]))
    async with (
        echo_cluster(text=NEVER_IDLE) as rig,
        AsyncClient(rig.address, max_retries=0) as client,
    ):
        held, refusal = await fill(client)
        assert len(held) == 2 and "limit of 2 streams" in refusal.message
        room[0] = 3
        held[0].send("for longer ")  # The next step reports it.
        await until(lambda: all(stage.server.admission.max_streams == 3 for stage in rig.stages))
        more, _ = await fill(client)
        assert len(more) == 1


async def test_a_call_waits_for_a_replicas_answer_only_when_the_replica_is_filling_up():
    async with echo_cluster(99, rtf=0.1, text=NEVER_IDLE) as rig, rig.client() as client:
        admission, asked = rig.of("lm")[0].server.admission, []
        reserve = admission.reserve
        admission.reserve = lambda key, request: (asked.append(request), reserve(key, request))
        held, _ = await fill(client)
        assert [request.is_taken for request in asked] == [True] * 2 + [False] * (len(asked) - 2)
        assert len(held) == admission.num_seats == 8


async def test_a_small_batch_share_holds_on_an_idle_replica():
    key = Key(name="bulk", sha256=digest("bulk"), priority="batch")
    whole = pb.Options(text_arrival=pb.TEXT_ARRIVAL_WHOLE)
    async with echo_cluster(100, text=NEVER_IDLE, admission={"batch_share": 0.1}) as rig:
        calls = [rig.router.open(whole, key) for _ in range(30)]
        results = await asyncio.gather(*calls, return_exceptions=True)
        assert sum(not isinstance(result, Exception) for result in results) == 10


@pytest.mark.parametrize(("rtf", "wanted_s"), [(0.05, 0), (0.3, 0.8)])
async def test_a_short_first_chunk_waits_until_the_longer_ones_can_follow_it(
    monkeypatch, rtf, wanted_s
):
    """Both stages make 0.6: the third chunk is ready 1.8 s after the first, with 1 s between."""
    holds_s, shape = [], DecoderShape(first_frames=4, ramp_frames=(10,), hop_frames=20)
    monkeypatch.setattr(Playback, "wait_for_head_start", lambda _, s, now: holds_s.append(s))
    monkeypatch.setattr(Reservation, "rtf", 2 * rtf)
    async with echo_cluster(card={"decoder": shape}) as rig, rig.client() as client:
        await client.speak("x" * 40).read()
    assert holds_s == [pytest.approx(wanted_s)]
