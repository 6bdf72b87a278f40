from firstword import Client
from load_tests.drills import canary
from tests.support.cluster import NO_LIMIT, Cluster, firstword, wait_for


def who_answers(cluster):
    versions = set()
    for _ in range(8):  # Each connection may go to either router.
        with Client(cluster.address) as client:
            speech = client.speak("Hi.", model="narrator", voice="narrator")
            speech.read()
            versions.add(speech.started.version)
    return versions


def test_a_damaged_voice_is_rolled_back_and_an_operator_has_the_last_word(tmp_path):
    settings = canary.with_canary(tmp_path, canary.damaged_voice(tmp_path), share=0.5)
    # Timing must not decide this test.
    settings += [NO_LIMIT, "--set=rollout.max_latency_ratio=100", "--set=quality.interval_s=0"]
    with Cluster(*settings) as cluster:
        result = canary.run(cluster, timeout_s=300)
        assert result["reason"].startswith("MOS") and not result["errors"]
        wait_for(lambda: who_answers(cluster) == {"v1"})
        wait_for(
            lambda: "narrator is rolled back" in firstword("rollout", "--url", cluster.url).stdout
        )
        assert "rolled_back" in (tmp_path / "rollouts/narrator@v1@v2.json").read_text()
        for action, version in (("promote", "v2"), ("rollback", "v1")):
            assert firstword("rollout", action, "--url", cluster.url).returncode == 0
            wait_for(lambda version=version: who_answers(cluster) == {version})
        assert (
            "has a canary: narrator"
            in firstword("rollout", "promote", "x", "--url", cluster.url).stderr
        )

        (head,) = [process for process in cluster.processes() if process.name() == "gcs_server"]
        head.suspend()
        try:
            assert firstword("rollout", "promote", "--url", cluster.url).returncode == 0
            wait_for(lambda: who_answers(cluster) == {"v2"})
            assert b"firstword_ready{" in cluster.get("/metrics")
        finally:
            head.resume()

        # Here because it ends a cluster: SIGKILL leaves nothing behind.
        folder = cluster.scratch_folder()
        cluster.process.kill()
        wait_for(lambda: not (cluster.processes() or folder.exists()), 60)
