"""What the chart's pods must do. `make pods` runs these in order, on one cluster."""

import json
import os
import time
import urllib.error
from pathlib import Path

import pytest

from tests.pods.calls import connect, count_failovers, open_call
from tests.pods.cluster import Cluster, fetch
from tests.pods.image import Image
from tests.pods.network import RIG_ADDRESS, make_bridge
from tests.support.hub import Hub

MAIN, FALLBACK = "en_US-ljspeech-medium", "en_US-standby-medium"  # One voice under two names.
OUTAGE_S = 120  # Longer than the hub client's retries, times Serve's.
SOON_S = 30  # A pod's grace period is 205 s.
WATCH_S = 10  # For something that must not happen.


def values(hub, **changes):
    spare = {"requests": {"cpu": 4, "memory": "2Gi"}}
    return {
        "models": [
            MAIN,
            {"source": FALLBACK, "lm": {"ray_resource": "a"}, "decoder": {"ray_resource": "b"}},
        ],
        "fallback": {"model": FALLBACK},
        "router": {"replicas": 1},
        "pools": {"fallback": {"provides": ["a", "b"], "resources": spare}},
        "env": [{"name": "HF_ENDPOINT", "value": hub.url}],
        # All pods share this machine's cores, and one that starts must not fail the others' calls.
        "admission": {"max_rtf": None, "max_loop_lag_ms": 10_000},
        "failover": {"ping_timeout_ms": 10_000, "stall_s": 20},
    } | changes


@pytest.fixture(scope="module")
def given():
    return json.loads(os.environ["PODS"])


@pytest.fixture(scope="module")
def hub(given, tmp_path_factory):
    make_bridge()
    repo = tmp_path_factory.mktemp("hub")
    for name in (MAIN, FALLBACK):
        (folder := repo / "en/en_US" / name.split("-")[1] / "medium").mkdir(parents=True)
        for suffix in ("", ".json"):
            (folder / f"{name}.onnx{suffix}").symlink_to(given["voice"] + suffix)
    with Hub(RIG_ADDRESS) as served:
        served.commit("rhasspy/piper-voices", repo)
        yield served


@pytest.fixture(scope="module")
def cluster(given, hub):
    """Only its head has been started."""
    made = Cluster(Image(**given["image"]), Path(given["chart"]), values(hub), Path(given["logs"]))
    yield made
    made.close()


@pytest.fixture
def serving(cluster, hub):
    """The cluster as installed, and speaking, whatever the case before did to it."""
    hub.outage = None
    for pod in cluster.all_pods:
        if pod.is_deleted:
            pod.kill()
    cluster.upgrade(values(hub))
    cluster.add_missing_pods()
    if cluster.application().get("status") == "DEPLOY_FAILED":
        cluster.delete_application()
        cluster.submit()
    wait_until_serving(cluster)
    used = {cluster.head.name, *cluster.replicas().values()}
    for pod in cluster.all_pods:
        if pod.name not in used:
            pod.kill()
    return cluster


def wait_until_serving(cluster):
    def is_serving():
        application = cluster.application()
        assert application["status"] != "DEPLOY_FAILED", application["message"]
        hosts = set(cluster.replicas().values())
        are_ready = all(pod.is_ready for pod in cluster.all_pods if pod.name in hosts)
        is_settled = application["status"] == "RUNNING" and not cluster.replicas("STOPPING")
        return is_settled and are_ready and cluster.endpoints("grpc")

    cluster.wait_for("every replica", is_serving)


def wait_for_replica(cluster, pod, state="RUNNING"):
    cluster.wait_for(f"a replica on {pod}", lambda: pod.name in cluster.replicas(state).values())


def outlast_outage(cluster, hub):
    """Counts from the first download that it refuses."""
    hub.requests.clear()
    cluster.wait_for("a download", lambda: hub.requests)
    began = time.monotonic()
    while (elapsed_s := time.monotonic() - began) < OUTAGE_S:
        assert cluster.application()["status"] != "DEPLOY_FAILED", f"after {elapsed_s:.0f} s"
        time.sleep(1)


def change_counts(cluster, hub, least, most, routers=1):
    """Of the main model's LM. Fails if that would take a second cluster."""
    changed = values(hub, router={"replicas": routers})
    changed["models"][0] = {"source": MAIN, "lm": {"min_replicas": least, "max_replicas": most}}
    cluster.upgrade(changed)
    cluster.add_missing_pods()

    def has_counts():
        lm = cluster.application()["deployments"]["lm-0"]
        bounds = lm["deployment_config"]["autoscaling_config"]
        counts = bounds["min_replicas"], bounds["max_replicas"], lm["target_num_replicas"]
        return counts == (least, most, least)

    cluster.wait_for("Serve to take the counts", has_counts)
    wait_until_serving(cluster)


def speak(cluster, **options):
    with connect(cluster) as client, client.speak("Hello there.", **options) as speech:
        assert len(speech.read()) > speech.started.sample_rate  # Half a second.
        return speech.started


def assert_exits_soon(pod, since):
    began = time.monotonic()
    assert pod.exited.wait(SOON_S), f"{pod} is still there {SOON_S} s after {since}"
    print(f"\n{pod} exited {time.monotonic() - began:.1f} s after {since}")


def test_a_first_start_outlasts_a_hub_outage(cluster, hub):
    hub.outage = 503
    cluster.submit()
    cluster.add_missing_pods(but="lm")
    outlast_outage(cluster, hub)
    hub.outage, began = None, time.monotonic()

    def is_built():
        application = cluster.application()
        assert application["status"] != "DEPLOY_FAILED", application["message"]
        return application["deployments"]

    cluster.wait_for("the application", is_built)
    print(f"\nServe had the application {time.monotonic() - began:.0f} s after the hub came back")


def test_a_first_start_waits_for_every_model(cluster, hub):
    hub.outage = None
    cluster.submit()
    cluster.add_missing_pods(but="lm")
    if cluster.application().get("status") == "DEPLOY_FAILED":
        cluster.delete_application()
        cluster.submit()
    (router,), (fallback,) = cluster.pods("router"), cluster.pods("fallback")
    cluster.wait_for(
        "the fallback", lambda: [*cluster.replicas().values()].count(fallback.name) == 2
    )
    cluster.wait_for("the router", lambda: fetch(f"http://{router.address}:8000/healthz"))
    time.sleep(WATCH_S)
    assert cluster.application()["status"] == "DEPLOYING"  # Or an upgrade would switch to it.
    assert not router.has_been_ready


def test_it_speaks(serving):
    pod = serving.helm_test()
    assert pod.exit_code == 0, pod.log.read_text()
    started = speak(serving)
    assert (started.model, started.fallback) == (MAIN, False)


def test_ray_refuses_a_caller_without_its_token(serving):
    with pytest.raises(urllib.error.HTTPError, match="401"):
        fetch(serving.dashboard)


def test_pods_are_unprivileged_and_cannot_write_their_root(serving):
    for pod in filter(lambda pod: pod.is_ready, serving.all_pods):
        assert pod.container.execute("id", "--user").stdout == "10001\n"
        assert "Read-only" in pod.container.execute("touch", "/var/tmp/file").stderr


def test_replica_counts_change_in_place(serving, hub):
    before = serving.replicas()
    change_counts(serving, hub, least=1, most=3)
    assert serving.replicas() == before
    change_counts(serving, hub, least=2, most=3, routers=2)
    assert before.items() < (after := serving.replicas()).items()
    assert len(after) == len(before) + 2
    assert len(serving.endpoints("grpc")) == 2
    assert not speak(serving).fallback


def test_an_idle_pod_whose_replica_has_a_peer_needs_no_successor(serving, hub):
    change_counts(serving, hub, least=2, most=3, routers=2)
    for group in ("lm", "router"):
        (pod := serving.pods(group)[0]).delete()
        assert_exits_soon(pod, "its deletion")
        assert not speak(serving).fallback


def test_a_stage_pod_is_ready_only_once_its_replica_is_warm(serving, hub):
    hub.outage = 503
    serving.pods("lm")[0].kill()
    pod = serving.add_pod("lm")
    serving.wait_for("Ray", lambda: pod.passes("livenessProbe"))
    outlast_outage(serving, hub)
    assert not pod.has_been_ready
    hub.outage = None
    serving.wait_for(f"{pod} to be ready", lambda: pod.is_ready)
    wait_for_replica(serving, pod)
    assert not speak(serving).fallback


def test_a_router_that_restarts_without_the_main_model_answers_from_the_fallback(serving):
    for group in ("lm", "router"):
        serving.pods(group)[0].kill()
    router = serving.add_pod("router")
    serving.wait_for("the router", lambda: fetch(f"http://{router.address}:8000/healthz"))
    serving.wait_for("the router to be ready", lambda: router.is_ready, timeout_s=SOON_S)
    started = speak(serving, allow_fallback=True)
    assert (started.model, started.fallback) == (FALLBACK, True)
    wait_for_replica(serving, router)


def test_a_pod_with_no_replica_exits_soon(serving):
    pod = serving.add_pod("decoder")
    serving.wait_for("Ray", lambda: pod.passes("livenessProbe"))
    pod.delete()
    assert_exits_soon(pod, "its deletion")


@pytest.mark.parametrize("group", ["lm", "router"])
def test_an_idle_pod_exits_soon_after_its_replica_has_moved(serving, group):
    (old,) = serving.pods(group)
    old.delete()
    new = serving.add_pod(group)
    serving.wait_for("Ray", lambda: new.passes("livenessProbe"))
    assert not old.exited.is_set()  # It has the only replica.
    wait_for_replica(serving, new)
    assert_exits_soon(old, "its successor was running")


@pytest.mark.parametrize("group", ["decoder", "router"])
def test_a_busy_pod_finishes_its_calls_and_then_exits(serving, group):
    (old,) = serving.pods(group)
    new = serving.add_pod(group)
    serving.wait_for("Ray", lambda: new.passes("livenessProbe"))
    failovers = count_failovers(serving)
    with open_call(serving):
        old.delete()
        wait_for_replica(serving, new)
        time.sleep(WATCH_S)
    assert_exits_soon(old, "its call ended")
    wait_until_serving(serving)
    assert count_failovers(serving) <= failovers  # A new router counts from 0.


def test_a_deleted_cluster_finishes_its_calls_and_then_exits(serving):
    pods = [pod for pod in serving.all_pods if pod.is_ready]
    with open_call(serving):
        for pod in pods:
            pod.delete()
        time.sleep(WATCH_S)
    for pod in pods:
        if pod is not serving.head:
            assert_exits_soon(pod, "the call ended or the pod before it exited")
    # Serve's controller keeps the head busy, so it leaves when its drain is over.
    serving.wait_for("the head's exit", serving.head.exited.is_set)
    assert not serving.head.was_killed


def test_no_pod_tried_an_outside_address(cluster):
    assert not {pod: pod.num_unroutable for pod in cluster.all_pods if pod.num_unroutable}
