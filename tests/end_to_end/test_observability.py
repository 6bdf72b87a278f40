"""Two routers, watched by a real Jaeger and a real Prometheus."""

import contextlib
import json
import re
import signal
import subprocess

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from firstword import Client
from serve_app.config import DEFAULT_MODEL
from serve_app.telemetry.catalog import CATALOG, PREFIX
from tests.support import servers
from tests.support.cluster import FIRSTWORD, NO_LIMIT, Cluster, firstword, wait_for
from tests.support.reference import ROOT

TEXT = "The swordfish is a secret of this caller."
TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"
NUM_UTTERANCES = 8


@pytest.fixture(scope="module")
def cluster(need, tmp_path_factory):
    need("jaeger-all-in-one")
    keys = tmp_path_factory.mktemp("keys") / "keys.yaml"
    secret = firstword("keys", "add", keys, "app").stdout.strip()
    settings = ["--set=router.replicas=2", "--set=quality.share=1", f"--set=auth.keys_file={keys}"]
    with (
        servers.jaeger() as (ui, zipkin),
        contextlib.closing(servers.Collector(zipkin)) as collector,
    ):
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_METRIC_EXPORT_INTERVAL": "1000"}
        env |= {"K8S_POD_NAME": "a-pod", "K8S_NODE_NAME": "a-node"}
        with Cluster(*settings, NO_LIMIT, env=env) as running:
            running.jaeger, running.collector, running.secret = ui, collector, secret
            speak(running, traceparent=f"00-{TRACE_ID}-00f067aa0ba902b7-01")
            for _ in range(NUM_UTTERANCES - 1):
                speak(running)
            yield running


def speak(cluster, **options):
    with Client(cluster.address, api_key=cluster.secret) as client:  # Either router may answer.
        return client.speak(TEXT, seed=1, **options).read()


def scrape(cluster):
    families = text_string_to_metric_families(cluster.get("/metrics").decode())
    return [sample for family in families for sample in family.samples]


def test_one_trace_continues_the_callers_across_all_three_deployments(cluster):
    def whole_trace():
        answer = servers.fetch(f"{cluster.jaeger}/api/traces/{TRACE_ID}")
        trace = json.loads(answer)["data"][0] if answer else {"spans": []}
        return trace if len(trace["spans"]) == 8 else None

    trace = wait_for(whole_trace, 30, 0.3)
    (root,) = [span for span in trace["spans"] if span["operationName"] == "firstword.utterance"]
    children = [span for span in trace["spans"] if span is not root]
    assert root["references"][0]["spanID"] == "00f067aa0ba902b7"
    assert {span["references"][0]["spanID"] for span in children} == {root["spanID"]}
    children.sort(key=lambda span: span["startTime"] + span["duration"] / 2)
    assert {
        (trace["processes"][s["processID"]]["serviceName"], s["operationName"]) for s in children
    } == {
        ("firstword-router", "firstword.admit"),
        ("firstword-router", "firstword.text"),
        ("firstword-lm", "firstword.queue"),
        ("firstword-lm", "firstword.lm.first_frame"),
        ("firstword-decoder", "firstword.queue"),
        ("firstword-decoder", "firstword.decode.first_packet"),
        ("firstword-router", "firstword.encode"),
    }
    order = [
        s["operationName"].split(".")[1] for s in children if "queue" not in s["operationName"]
    ]
    assert order == ["admit", "text", "lm", "decode", "encode"]
    assert cluster.collector.span_sources("k8s.pod.name", "k8s.node.name") == {("a-pod", "a-node")}


def test_any_routers_page_counts_every_replica_once(cluster):
    ids = sorted(row["id"] for row in cluster.replicas())

    def count(samples):
        return sum(s.value for s in samples if s.name == "firstword_utterances_total")

    wait_for(lambda: all(count(scrape(cluster)) == NUM_UTTERANCES for _ in range(8)))
    samples = scrape(cluster)
    assert sorted(s.labels["replica"] for s in samples if s.name == "firstword_streams") == ids
    assert len({(s.name, str(sorted(s.labels.items()))) for s in samples}) == len(samples)
    for sample in samples:
        name = re.sub(r"_(total|bucket|sum|count)$", "", sample.name.removeprefix(PREFIX))
        assert sample.labels.keys() <= {
            "stage",
            "replica",
            "replica_pod",
            "replica_node",
            "model",
            "version",
            "le",
            *CATALOG[name].labels,
        }
    places = {(s.labels["replica_pod"], s.labels["replica_node"]) for s in samples}
    assert places == {("a-pod", "a-node")}

    def values(name, label):
        return sorted((s.labels[label], s.value) for s in samples if s.name == PREFIX + name)

    assert [model for model, _ in values("listener_room", "model")] == [DEFAULT_MODEL]
    counts = [("decoder", 1), ("lm", 1), ("router", 2)]
    assert values("replicas", "for_stage") == values("min_replicas", "for_stage") == counts
    characters = values("key_characters_total", "key")
    assert sum(count for key, count in characters if key == "app") == NUM_UTTERANCES * len(TEXT)
    cluster.collector.received.clear()  # What came before the first utterance had no histograms.
    wait_for(
        lambda: {(key, "firstword_streams") for key in ids} <= cluster.collector.metric_names()
    )
    with Client(cluster.address, api_key=cluster.secret) as client:
        client.voices()
        wait_for(
            lambda: sum(s.value for s in scrape(cluster) if s.labels.get("port") == "grpc") == 1
        )


def test_every_query_of_the_rules_and_the_dashboard_finds_its_metrics(cluster, need, tmp_path):
    need("prometheus")
    rules = ROOT / "cluster/alerts.yaml"
    alerts = [rule["expr"] for rule in yaml.safe_load(rules.read_text())["groups"][0]["rules"]]
    dashboard = (ROOT / "cluster/dashboard.json").read_text()
    panels = [t["expr"] for panel in json.loads(dashboard)["panels"] for t in panel["targets"]]
    with servers.prometheus(tmp_path, cluster.url.removeprefix("http://"), rules) as query:
        for name in set(re.findall(r"firstword_\w+", dashboard + "".join(alerts))):
            wait_for(lambda name=name: query(name), 60, 0.3)
        for expression in panels:
            filled = expression.replace("$job", "firstword").replace("$__rate_interval", "1m")
            wait_for(lambda filled=filled: query(filled), 20, 0.3)
        assert [alert for alert in alerts if query(alert)] == []


def test_logs_are_json_with_the_trace_id_and_nothing_holds_the_text_or_the_key(cluster):
    wait_for(lambda: TRACE_ID in cluster.log)
    lines = [json.loads(line) for line in cluster.log.splitlines() if "trace_id" in line]
    assert [line["outcome"] for line in lines if line["trace_id"] == TRACE_ID] == ["completed"]
    everything = cluster.log + cluster.get("/metrics").decode() + str(cluster.collector.received)
    assert "swordfish" not in everything and cluster.secret not in everything


def test_status_watch_shows_the_replicas_again_and_again(cluster):
    command = [FIRSTWORD, "status", "--watch", "--url", cluster.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
        rows = (line for line in watch.stdout if line.startswith("decoder"))
        assert "closed" in next(rows) and "closed" in next(rows)
        watch.send_signal(signal.SIGINT)
        assert watch.wait(20) == 0


def test_a_collector_that_hangs_or_is_down_costs_no_audio(cluster):
    expected = len(speak(cluster))
    for trouble in (cluster.collector.is_awake.clear, cluster.collector.close):
        trouble()
        assert [len(speak(cluster)) for _ in range(4)] == [expected] * 4
    cluster.process.terminate()
    assert cluster.process.wait(50) == 0
    assert cluster.processes() == []
