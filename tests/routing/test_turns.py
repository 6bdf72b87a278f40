"""Capacity is charged for speech, not for open calls. One replica a stage, on a virtual clock."""

import asyncio
import functools
import time
from contextlib import closing

import pytest

from firstword.resume import Progress
from firstword.v1 import speech_pb2 as pb
from load_tests.drills.virtual import VirtualStage, run_virtually
from serve_app.bench.hearing import Hearing
from serve_app.config import STAGES, Settings
from serve_app.errors import RequestError
from serve_app.routing.router import Router
from tests.support.fakes import CARD, heard

SENTENCE = "The quick brown fox jumps over the dog."  # 3.9 s. Six listeners fit.
LONG = " ".join([SENTENCE] * 20)
LONGEST = " ".join([LONG] * 3)
WHOLE = pb.Options(text_arrival=pb.TEXT_ARRIVAL_WHOLE)


class World:
    def __init__(self):
        settings = Settings(quality={"share": 0})
        self.stages = [VirtualStage(stage, settings) for stage in STAGES]
        self.router, self.tasks = Router(settings, [CARD]), []

    def start(self, job):
        self.tasks.append(asyncio.create_task(job))
        return self.tasks[-1]

    async def open_many(self, count, options=None):
        calls = []
        for _ in range(count):
            calls.append(await self.router.open(options or pb.Options()))
            await asyncio.sleep(0.3)
        return calls

    async def say(self, text=SENTENCE):
        return await finish(await self.router.open(WHOLE), text)

    async def fill(self):
        """Keeps it full of long utterances."""

        async def insist():
            while True:
                try:
                    await self.say(LONG)
                except RequestError:
                    await asyncio.sleep(0.1)

        for _ in range(12):
            self.start(insist())
        await asyncio.sleep(1)


def virtually(test):
    async def run(**parameters):
        world = World()
        await world.router.pool.update(stage.replica for stage in world.stages)
        await asyncio.sleep(1)
        await test(world, **parameters)
        for task in world.tasks:
            task.cancel()
        for utterance in list(world.router.utterances):
            utterance.close()
        await asyncio.sleep(1)
        assert all(stage.is_empty for stage in world.stages)

    @functools.wraps(test)
    def wrapper(world, **parameters):
        run_virtually(run(**parameters))

    return wrapper


@pytest.fixture
def world():
    """`virtually` makes it, on its own clock."""


async def listen(events, until="done"):
    hearing, audio = Hearing(time.monotonic()), b""
    async for event in events:
        if data := event.audio.data:
            arrival = time.monotonic() - hearing.started_at
            hearing.packets.append((arrival, event.audio.duration_ms / 1000))
            audio += data
        if event.HasField(until):
            break
    return hearing, heard(audio)


async def finish(utterance, text, events=None):
    with closing(utterance):
        utterance.push_text(text)
        utterance.finalize()
        hearing, said = await listen(events or utterance.events())
    assert said == text
    return hearing


async def begin_and_pause(world):
    utterance = await world.router.open(pb.Options())
    utterance.push_text("Let me look.")
    utterance.flush()
    await listen(events := utterance.events(), until="flushed")
    return utterance, events


@pytest.mark.parametrize(("options", "opening"), [(None, ""), (WHOLE, ""), (None, "Hi there ")])
@pytest.mark.parametrize("filler", [" ", "\U0001f44d", "<b>", "&nbsp;"])
@virtually
async def test_calls_that_say_nothing_keep_nobody_out(world, options, opening, filler):
    async def trickle(utterance):
        utterance.push_text(opening)
        world.start(listen(utterance.events()))
        while True:
            utterance.push_text(filler)
            await asyncio.sleep(0.3)

    for _ in range(40):
        world.start(trickle(await world.router.open(options or pb.Options())))
        await asyncio.sleep(3 if opening else 0.3)
    await asyncio.sleep(5)
    assert len(world.router.utterances) == 40
    for _ in range(5):
        assert (await world.say()).first_audio_s < 0.2


@virtually
async def test_calls_that_do_not_read_give_up_their_streams_and_go_on_when_they_do(world):
    unread = []
    for _ in range(20):
        unread.append(utterance := await world.router.open(pb.Options()))
        utterance.push_text(LONG)
        await asyncio.sleep(4)
    assert not any(stage.num_streams for stage in world.stages)
    for _ in range(5):
        assert (await world.say()).first_audio_s < 0.2
    unread[0].finalize()
    assert (await listen(unread[0].events()))[1] == LONG


@virtually
async def test_one_who_reads_in_bursts_is_counted_between_them(world):
    utterance = await world.router.open(pb.Options())
    utterance.push_text(LONGEST)
    events, demands = utterance.events(), []
    for _ in range(2):
        for _ in range(60):
            await anext(events)
        await asyncio.sleep(10)
        demands.append(world.stages[0].admission.demand)
    assert demands == [0, 1]


@virtually
async def test_text_that_comes_to_many_open_calls_at_once_waits_its_turn(world):
    calls = await world.open_many(60)
    speaking = asyncio.gather(*(finish(call, SENTENCE) for call in calls), return_exceptions=True)
    await asyncio.sleep(0.5)
    with pytest.raises(RequestError, match="is full"):
        await world.router.open(pb.Options())
    results = await speaking
    served = [result for result in results if isinstance(result, Hearing)]
    assert 6 < len(served) < 60 and results[: len(served)] == served
    assert not any(hearing.gaps_s for hearing in served)
    for error in results[len(served) :]:
        assert (error.status, error.retry_after_s) == ("RESOURCE_EXHAUSTED", 1)


@virtually
async def test_a_pause_does_not_cost_a_call_its_place(world):
    paused = [await begin_and_pause(world) for _ in range(3)]
    await asyncio.sleep(10)
    await world.fill()
    await asyncio.sleep(30)
    for hearing in await asyncio.gather(*(finish(u, SENTENCE, events) for u, events in paused)):
        assert hearing.first_audio_s < 1.5 and not hearing.gaps_s


@virtually
async def test_more_than_fit_come_back_from_a_pause_at_once_and_none_fails_or_stutters(world):
    paused = []
    for _ in range(30):
        paused.append(await begin_and_pause(world))
        await asyncio.sleep(3)
    hearings = await asyncio.gather(*(finish(u, SENTENCE, events) for u, events in paused))
    assert not any(hearing.gaps_s for hearing in hearings)


@virtually
async def test_long_utterances_have_no_gap_however_hard_others_press(world):
    async def insist():
        while True:
            try:
                return await world.say(LONGEST)
            except RequestError:
                await asyncio.sleep(1)

    hearings = await asyncio.gather(*(insist() for _ in range(16)))
    assert not any(hearing.gaps_s for hearing in hearings)


@virtually
async def test_a_call_that_has_begun_does_not_time_out_in_line(world):
    paused = []
    for _ in range(12):
        paused.append(await begin_and_pause(world))
        await asyncio.sleep(3)
    hearings = await asyncio.gather(*(finish(u, LONGEST, events) for u, events in paused))
    assert max(hearing.first_audio_s for hearing in hearings) > 120


async def lose_a_call(world):
    """What resumes it, once it has said its greeting."""
    progress = Progress(None)
    with closing(await world.router.open(pb.Options(checkpoints=True))) as utterance:
        utterance.push_text("Hi there.")
        utterance.flush()
        async for event in utterance.events():
            progress.note_received(event)
            if event.HasField("flushed"):
                return progress.requests()[0].resume


async def resume(world, had):
    utterance = await world.router.resume(had)
    utterance.push_text("Hi there.")
    utterance.flush()
    return utterance


@virtually
async def test_resumed_calls_that_have_nothing_new_to_say_take_no_room(world):
    *quiet, speaker = [await lose_a_call(world) for _ in range(30)]
    for had in quiet:
        world.start(listen((await resume(world, had)).events()))
    assert (await finish(await resume(world, speaker), SENTENCE)).first_audio_s < 0.3


@virtually
async def test_one_checkpoint_does_not_put_any_number_of_calls_first(world):
    had = await lose_a_call(world)
    copies = [finish(await resume(world, had), LONG) for _ in range(20)]
    results = await asyncio.gather(*copies, return_exceptions=True)
    assert 2 <= sum(isinstance(result, Hearing) for result in results) <= 6
