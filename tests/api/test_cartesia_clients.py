"""Cartesia's SDK, Pipecat and LiveKit beyond a plain turn, against the echo model."""

import asyncio
import os
import pickle
import subprocess

import pytest

from serve_app.access.keys import Key, digest, write_keys
from tests.clients.script import INTERRUPTED
from tests.support.fakes import heard
from tests.support.reference import ROOT
from tests.support.rig import UNHURRIED, echo_cluster

PYTHON = ROOT / ".venv-clients/bin/python"


@pytest.fixture(scope="module")
def turns(need, tmp_path_factory):
    need(PYTHON)
    folder = tmp_path_factory.mktemp("later")
    write_keys(folder / "keys", [Key(name="app", sha256=digest("hush"))])
    env = os.environ | {"no_proxy": "127.0.0.1"}

    async def record():
        async with echo_cluster(auth={"keys_file": folder / "keys"}, **UNHURRIED) as rig:
            script = [PYTHON, "-m", "tests.clients.later_turns", folder / "turns"]
            options = {"cwd": ROOT, "env": env, "capture_output": True, "text": True}
            command = [*script, rig.url, "hush", ""]
            return await asyncio.to_thread(subprocess.run, command, timeout=600, **options)

    process = asyncio.run(record())
    assert process.returncode == 0, process.stderr[-6000:]
    return pickle.loads((folder / "turns").read_bytes())


def test_the_sdk_gets_the_status_and_the_voices_with_a_token(turns):
    assert turns["voices"].facts == {"ok": True, "ids": ["plain", "other"], "language": "de"}
    (error,) = turns["voices"].errors
    assert "aliases.voices" in error and "request_id" in error


def test_the_sdk_reads_server_sent_events(turns):
    turn = turns["sse"]
    assert heard(turn.audio) == "It is five dollars, sir."
    assert [word for word, _ in turn.words] == ["It", "is", "*$5*,", "sir."]
    assert [kind for kind, _ in turn.facts["outline"]] == ["timestamps", "chunk", "done"]


def test_the_sdk_counts_flushes_from_one(turns):
    outline = turns["flushes"].facts["outline"]
    assert outline == [("chunk", 1), ("flush_done", 1), ("chunk", 2), ("done", None)]


@pytest.mark.parametrize("name", INTERRUPTED)
@pytest.mark.parametrize("client", ["livekit", "pipecat sentence", "pipecat token"])
def test_an_interrupted_agent_records_what_was_heard_and_no_more(turns, client, name):
    assert turns[client, name].facts["heard"].split() == INTERRUPTED[name].split()
