"""Two versions of the echo model behind the real routers."""

import asyncio
import contextlib
import json
import random
import threading
from collections import Counter

import numpy as np
import pytest
from fastapi.testclient import TestClient

from firstword import FirstwordError
from serve_app.access.keys import Key, digest, write_keys
from serve_app.api.routes import build_routes
from tests.support.fakes import heard, until
from tests.support.rig import NEVER_IDLE, echo_cluster


@pytest.fixture
def state(tmp_path):
    random.seed(0)
    return {"rollout": {"state_dir": tmp_path}, "text": NEVER_IDLE}


def rollouts(rig):
    return [router.releases.rollouts["echo"] for router in rig.routers]


async def exchange(rig):
    """As the router replicas do twice a second. The first is the judge."""
    for own in rollouts(rig):
        reports = [
            json.loads(json.dumps(other.report())) for other in rollouts(rig) if other is not own
        ]
        await own.sync(reports, is_judge=own is rollouts(rig)[0])


async def versions(client, count):
    seen = Counter()
    for _ in range(count):
        speech = client.speak("Hi")
        assert (heard(await speech.read()), speech.started.model) == ("Hi", "echo")
        seen[speech.started.version or "old"] += 1
    return seen


async def test_the_canary_gets_its_share_and_the_stable_version_what_it_cannot_take(state):
    async with echo_cluster(canary={"share": 0.1}, **state) as rig, rig.client() as client:
        assert 15 <= (await versions(client, 300))["new"] <= 50
        await rig.kill(rig.of("lm", "echo@new")[0])
        await until(lambda: not rig.router.pool.can_serve("echo@new"))
        assert await versions(client, 40) == {"old": 40}
        assert rig.router.is_ready


async def test_promotion_and_rollback_reach_every_router_drop_no_stream_and_outlive_a_restart(
    state,
):
    async with (
        echo_cluster(canary={"share": 0}, routers=2, **state) as rig,
        rig.client(1) as client,
    ):
        await rollouts(rig)[0].decide("promoted", "")
        await exchange(rig)
        assert await versions(client, 5) == {"new": 5}
        speech = client.stream()
        speech.send("Begun on the new, ")
        first = await anext(aiter(speech))
        await rollouts(rig)[0].decide("rolled_back", "")
        await exchange(rig)
        assert await versions(client, 5) == {"old": 5}
        speech.flush()
        speech.send("ended there.")
        speech.finalize()
        assert heard(first + await speech.read()).endswith("ended there.")
        assert len(rig.lm.opened) == 5
    async with echo_cluster(canary={"share": 1}, **state) as rig, rig.client() as client:
        assert await versions(client, 5) == {"old": 5}


async def test_the_judge_pools_all_routers_evidence_and_needs_no_volume_to_act(
    state, tmp_path, caplog
):
    async with echo_cluster(canary={"share": 1}, routers=3, **state) as rig:
        (tmp_path / "rollouts").touch()  # So that nothing can be written there.
        for router in range(3):
            await exchange(rig)
            assert rollouts(rig)[0].decision.state == "canary"
            async with rig.client(router) as client:
                await client.speak("OverrunZ").read()
        await exchange(rig)
        assert {rollout.decision.state for rollout in rollouts(rig)} == {"rolled_back"}
        assert "a restart may lose" in caplog.text
        (tmp_path / "rollouts").unlink()
        await exchange(rig)
        assert "faults in 100.0%" in next(tmp_path.glob("rollouts/*")).read_text()


async def test_a_shadow_says_the_same_unheard_and_after_every_real_listener(state, told):
    async with (
        echo_cluster(canary={"share": 0, "shadow": 1}, **state) as rig,
        rig.client() as client,
    ):
        standby = rig.of("lm", "echo@new")[0]
        speech = client.stream()
        speech.send("Said twice, ")
        await until(lambda: standby.engine.live)
        (stream,) = standby.server._built.result()._streams.values()
        assert stream.pace.deadline > asyncio.get_running_loop().time() + 30
        speech.send("heard once.")
        speech.finalize()
        assert heard(await speech.read()) == "Said twice, heard once."
        await rig.until_idle()
        assert rig.of("decoder", "echo@new")[0].engine.num_frames == rig.decoder.num_frames
        assert standby.engine.opened[0].spec == rig.lm.opened[0].spec
        assert told.total("utterances") == told.total("shadows", outcome="completed") == 1

        async with client.stream() as speech:
            speech.send("Cancelled ")
            await until(lambda: standby.engine.live)
        await rig.until_idle()
        standby.engine.before_step = lambda batch: 1 / 0
        assert await versions(client, 3) == {"old": 3}
        await rig.until_idle()
        assert told.total("errors") == 0
        await exchange(rig)
        assert rollouts(rig)[0].decision.state == "rolled_back"


@pytest.mark.parametrize(
    ("has_keys", "host", "headers", "status"),
    [
        (False, "127.0.0.1", {}, 200),
        (False, "10.1.2.3", {}, 403),
        (False, "127.0.0.1", {"x-forwarded-for": "10.1.2.3"}, 403),
        (True, "127.0.0.1", {}, 401),
        (True, "127.0.0.1", {"authorization": "Bearer app"}, 403),
        (True, "10.1.2.3", {"authorization": "Bearer boss"}, 200),
    ],
)
async def test_who_may_decide(state, tmp_path, has_keys, host, headers, status):
    keys = [Key(name=name, sha256=digest(name), admin=name == "boss") for name in ("app", "boss")]
    write_keys(tmp_path / "keys", keys)
    auth = {"keys_file": tmp_path / "keys"} if has_keys else {}
    async with echo_cluster(canary={}, auth=auth, **state) as rig:
        http = TestClient(build_routes(rig.router, list, None), client=(host, 1))
        assert http.put("/v1/rollouts/echo?state=promoted", headers=headers).status_code == status
        assert (rollouts(rig)[0].decision.state == "promoted") == (status == 200)


@pytest.mark.parametrize(("trouble", "reason"), [("mute", "faults"), ("hung", "first-packet")])
async def test_a_canary_that_never_gives_a_packet_is_rolled_back(state, trouble, reason):
    async with echo_cluster(canary={"share": 1}, **state) as rig, rig.client() as client:
        (rollout,), decoder = rollouts(rig), rig.of("decoder", "echo@new")[0].engine
        for _ in range(20):
            rollout.log.add("echo", "first_packet_s", 0.01)
        if trouble == "mute":
            decoder.render = lambda frames: np.zeros(0, np.float32)
        else:
            decoder.before_step = lambda batch: threading.Event().wait(0.6)
        for _ in range(3):
            with contextlib.suppress(FirstwordError):
                await client.speak("Hi", timeout_s=0.3).read()
        await rig.until_idle()
        await exchange(rig)
        assert rollout.decision.reason.startswith(reason)


async def test_a_version_with_no_replica_is_not_made_the_only_one(state):
    async with echo_cluster(canary={"share": 0}, **state) as rig, rig.client() as client:
        await rollouts(rig)[0].decide("promoted", "")
        await rig.kill(rig.of("lm", "echo@new")[0])
        await until(lambda: not rig.router.can_serve_all)
        assert await versions(client, 2) == {"old": 2}
        http = TestClient(build_routes(rig.router, list, None), client=("127.0.0.1", 1))
        answers = [http.put(f"/v1/rollouts/echo?state={s}") for s in ("rolled_back", "promoted")]
        assert [answer.status_code for answer in answers] == [200, 503]
