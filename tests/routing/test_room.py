"""The room that is reported, against what the real router and stages then admit. Virtual time."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import pytest

from firstword.v1 import speech_pb2 as pb
from load_tests.drills.virtual import VirtualStage, run_virtually
from serve_app.config import STAGES, CanarySettings, Settings
from serve_app.deploy.scaling import wanted_replicas
from serve_app.errors import RequestError
from serve_app.replicas.placement import Replica
from serve_app.replicas.reservation import Reservation
from serve_app.replicas.waiting_line import Rank
from serve_app.routing.gauges import read_gauges
from serve_app.routing.router import Router
from serve_app.stages.load import Cost
from serve_app.telemetry.metrics import metrics
from tests.support.fakes import CARD


def stage_of(settings, stage, cost, max_streams=1024, **where):
    server = VirtualStage(stage, settings)
    server._tasks[1].cancel()  # Its engine, which would measure a cost of its own.
    server.admission.cost, server.admission.max_streams = cost, max_streams
    server.replica = replace(server.replica, **where)
    return server


async def linked(router, stages, routers=()):
    await router.pool.update([*routers, *(stage.replica for stage in stages)])
    await asyncio.sleep(0.5)
    return router


async def seat(router, most=10_000):
    """Reservations, until one is refused."""
    held = []
    while len(held) < most:
        reservation = Reservation(CARD, router.pool, router.settings, 1, Rank.NEW)
        try:
            await reservation.admit(is_claimed=True, has_fallback=False)
        except RequestError:
            break
        held.append(reservation)
    await asyncio.sleep(0.5)
    return held


async def told_and_admitted(count, costs, devices=None, before=None, max_streams=1024, **admission):
    """Another router has the listeners that are there `before`."""
    settings = Settings(admission=admission)
    stages = [
        stage_of(
            settings, stage, cost, max_streams, **{"device": f"{n % devices}"} if devices else {}
        )
        for stage, cost in zip(STAGES, costs, strict=True)
        for n in range(count)
    ]
    ours, other = [await linked(Router(settings, [CARD]), stages) for _ in range(2)]
    if before:
        await before(other)
        await asyncio.sleep(0.5)
    rooms = ours.room.count()["echo"], other.room.count()["echo"]
    assert rooms[0] == rooms[1]
    return rooms[0], len(await seat(ours))


async def some_speak(router):
    await seat(router, 7)


async def some_rest(router):
    for reservation in await seat(router, 14):
        reservation.rank = Rank.BEGUN
        reservation.rest()


async def some_are_ahead(router):
    for reservation in await seat(router, 14):
        reservation.note_lead(9)


def leave_after_a_refusal(count):
    async def before(router):
        for reservation in (await seat(router))[:count]:
            reservation.release()

    return before


PLAIN = Cost(0, 0.039), Cost(0, 0.013)


@pytest.mark.parametrize(
    ("setup", "expected"),
    [
        ({}, 20),
        ({"before": some_speak}, 13),
        ({"before": some_rest}, 10),
        ({"before": some_are_ahead}, 9),
        ({"before": leave_after_a_refusal(2)}, 0),
        ({"before": leave_after_a_refusal(3)}, 3),
        ({"before": some_rest, "max_streams": 16, "max_rtf": None}, 8),
        ({"costs": PLAIN[::-1], "count": 3}, 60),
        ({"count": 3, "headroom_replicas": 1}, 39),
        ({"devices": 1}, 15),
        ({"count": 2, "devices": 2}, 30),
        ({"count": 3, "devices": 1, "costs": [Cost(0.05, 0.044), Cost(0.2, 0.06)]}, 3),
        ({"costs": [Cost(0.2, 0.0021, step_streams=32), Cost(0.05, 0.001)]}, 95),
    ],
)
def test_the_room_is_what_is_then_admitted(setup, expected):
    setup = {"count": 1, "costs": PLAIN} | setup
    assert run_virtually(told_and_admitted(**setup)) == (expected, expected)


def test_a_model_that_cannot_answer_has_no_room_unless_its_canary_stands_in(tmp_path):
    async def rooms():
        settings, new = Settings(rollout={"state_dir": tmp_path}), replace(CARD, version="new")
        router = Router(settings, [CARD, new], {new.id: CanarySettings(source="x")})
        stable = [stage_of(settings, stage, Cost(0, 0.039)) for stage in STAGES]
        canary = [stage_of(settings, stage, Cost(0, 0.19), version="new") for stage in STAGES]
        found = [(await linked(router, stable + canary)).room.count()]
        for stage in (stable[0], canary[1]):
            stage.admission.is_draining = True
            await asyncio.sleep(0.5)
            found.append(router.room.count())
        return [room["echo"] for room in found]

    assert run_virtually(rooms()) == [20, 4, 0]


def test_routers_that_mark_audio_limit_the_room():
    async def rooms():
        settings = Settings(watermark={"enabled": True})
        with mock.patch("serve_app.routing.marking.Marker", lambda: marker):
            router = Router(settings, [CARD])
        stages = [stage_of(settings, stage, Cost(0, 0.01)) for stage in STAGES]
        alone, held = (await linked(router, stages)).room.count()["echo"], []
        with pytest.raises(RequestError, match="no time to mark"):
            while True:
                held.append(await router.open(pb.Options()))
        peer = Replica("router", "peer", "", "", 0, streams=2)
        await router.pool.update([peer, *(stage.replica for stage in stages)])
        return alone, len(held), router.room.count()["echo"]

    marker = SimpleNamespace(load_per_stream=0.11, step=mock.Mock())
    assert run_virtually(rooms()) == (6, 6, 4)


def test_a_count_that_took_long_is_kept_for_long():
    async def counts():
        room = Router(Settings(), [CARD]).room
        room.count = mock.Mock(side_effect=[1, 2])
        found = []
        with mock.patch("time.thread_time", side_effect=[0, 0.01] * 2):
            for _ in range(3):
                found.append(room.recent())
                await asyncio.sleep(1.5)
        return found

    assert run_virtually(counts()) == [1, 1, 2]


@pytest.mark.parametrize(("count", "headroom"), [(1, 0), (2, 1), (4, 1), (3, 2), (1, 1)])
def test_the_pressure_target_is_where_the_autoscaler_wants_more(monkeypatch, count, headroom):
    async def target():
        settings = Settings(admission={"headroom_replicas": headroom})
        stages = [stage_of(settings, stage, Cost(0, 0.039)) for stage in STAGES * count]
        routers = [Replica("router", "r", "", "", 0)]
        gauges = read_gauges(await linked(Router(settings, [CARD]), stages, routers))
        (found,) = {value for name, value, _ in gauges if name == "pressure_target"}
        return found

    monkeypatch.setattr(metrics, "_own", {"replica": "r"})
    mean, kept = run_virtually(target()), headroom if count > headroom else 0
    wanted = [wanted_replicas([mean * by] * count, 0.7, kept) for by in (0.99, 1.01)]
    assert wanted == [count, count + 1]


def test_only_the_oldest_router_reports_the_cluster_and_it_follows_new_bounds(monkeypatch):
    def read(router, replica):
        monkeypatch.setattr(metrics, "_own", {"replica": replica})
        return {
            (name, labels.get("for_stage")): value
            for name, value, labels in read_gauges(router)
            if "replicas" in name or name == "listener_room"
        }

    async def main():
        model = {"source": "x", "lm": {"min_replicas": 2, "max_replicas": 5}}
        settings = Settings(router={"replicas": 3}, models=[model])
        stages = [stage_of(settings, stage, Cost(0, 0.039)) for stage in ("lm", *STAGES)]
        stages[0].admission.is_draining = True
        routers = [Replica("router", f"r{n}", "", "", 0, started_at=n) for n in range(2)]
        router = await linked(Router(settings, [CARD]), stages, routers)
        assert read(router, "r1") == {}
        told = read(router, "r0")
        assert told["listener_room", None] == 20
        for stage, counts in {"router": (2, 3, 3), "lm": (1, 2, 5), "decoder": (1, 1, 1)}.items():
            names = "replicas", "min_replicas", "max_replicas"
            assert tuple(told[name, stage] for name in names) == counts
        router.replica_bounds = {("echo", "lm"): (1, 9)}
        assert read(router, "r0")["max_replicas", "lm"] == 9

    run_virtually(main())
