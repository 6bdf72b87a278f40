"""The embedded cluster, traced in a network namespace whose only interface is loopback."""

import re
import subprocess

from tests.support.cluster import FIRSTWORD

ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "sh",
]
LOOPBACK = re.compile(r"(::ffff:)?127\.\d+\.\d+\.\d+|::1")


def test_it_listens_and_connects_on_loopback_only(need, checkpoints, tmp_path):
    for program in ("strace", "ip", "unshare"):
        need(program)
    need("unshare", is_usable=subprocess.run([*ISOLATED, "true"]).returncode == 0)
    trace = tmp_path / "trace"
    calls = "trace=connect,listen,sendto,sendmmsg"
    strace = ["strace", "-f", "-yy", "-s0", "--seccomp-bpf", "-e", calls, "-o", trace]
    models = f"models=[en_US-ljspeech-medium, {checkpoints / 'custom'}]"
    say = [FIRSTWORD, "say", "Hello.", "--set", models, "-o", tmp_path / "x.wav"]
    # Without the tests' own switches: the product must set what it needs.
    unset = ["env", "-u", "HF_HUB_OFFLINE", "-u", "ORT_DISABLE_TELEMETRY", "-u", "DO_NOT_TRACK"]
    subprocess.run([*ISOLATED, *unset, *strace, *say], check=True)

    text = trace.read_text()
    listening = re.findall(r"listen\(\d+<TCP(?:v6)?:\[\[?(.+?)\]?:\d+\]>", text)
    contacted = re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', text)
    assert len(listening) > 10 and len(contacted) > 10
    assert {host for host in listening + contacted if not LOOPBACK.fullmatch(host)} == set()
    assert "htons(53)" not in text  # No name was looked up.
