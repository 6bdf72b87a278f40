"""The JavaScript client, installed from its tarball. The playground's tests cover its player."""

import asyncio
import base64
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from firstword.v1 import speech_pb2 as pb
from serve_app.access.keys import Key, digest, write_keys
from tests.support.fakes import heard
from tests.support.reference import ROOT
from tests.support.rig import UNHURRIED, echo_cluster

PACKAGE, WS = ROOT / "clients/js", ROOT / ".tools/node/node_modules/ws/wrapper.mjs"


def run(folder, *command):
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def said(audio):
    return heard(base64.b64decode(audio)).strip()


@pytest.fixture(scope="module")
def app(need, tmp_path_factory):
    need("npm")
    folder = tmp_path_factory.mktemp("app")
    (folder / "package.json").write_text("{}")
    # With this flag npm packs the folder, and installs the tarball.
    flags = ["--install-links", "--offline", "--no-audit", "--no-update-notifier"]
    run(folder, "npm", "install", *flags, "--cache", folder / "cache", PACKAGE)
    for name in ("cases.mjs", "typed.mts"):
        shutil.copy(Path(__file__).with_name(name), folder)
    return folder


@pytest.fixture(scope="module", params=["Node's WebSocket", "ws"])
def found(request, need, app):
    """The program must also end by itself, with no socket or timer left."""
    need("node", request.param != "ws" or WS.exists())
    keys = [Key(name="a", sha256=digest("k&y"))]
    keys += [Key(name="b", sha256=digest("one stream"), max_streams=1)]
    write_keys(app / "keys", keys)

    async def run_cases():
        async with echo_cluster(64, auth={"keys_file": app / "keys"}, **UNHURRIED) as rig:
            command = ["--experimental-websocket", "cases.mjs", rig.url]
            command = [*command[1:], WS] if request.param == "ws" else command
            return json.loads(await asyncio.to_thread(run, app, "node", *command))

    return asyncio.run(run_cases())


def test_it_speaks_a_string_a_list_and_tokens(found):
    assert [*map(said, found["speaks"]["audio"])] == ["Whole.", "A list.", "Tokens A.", "\0"]
    assert found["speaks"]["voices"] == ["plain", "other"]


def test_a_barge_in_tells_what_was_heard_and_keeps_the_socket(found):
    barge = found["bargesIn"]
    assert barge["heard"][:2] == ["", "It"]
    assert re.fullmatch(r"It costs \W*\$5\W* see it\.", barge["heard"][2])
    assert barge["reasons"] == ["REASON_CANCELLED"] * 2
    assert (barge["numLate"], said(barge["next"]), barge["numSockets"]) == (0, "Next.", 1)


def test_resumed_equals_uninterrupted(found):
    for case in found["resumes"].values():
        assert case["resumed"] == case["whole"] and case["numSockets"] > 2
        assert case["whole"][1] == ["started", "firstPacket", "flushed", "done"]
        assert case["whole"][2].endswith("Wordf. End.")


def test_a_refusal_is_retried(found):
    status, hint_ms, audio, has_retried = found["waitsOutARefusal"]
    assert (status, hint_ms, said(audio)) == ("RESOURCE_EXHAUSTED", 1000, "Later.") and has_retried


def test_a_token_speaks_and_one_without_the_grant_is_tried_once(found):
    audio, *others = found["takesTokens"]
    assert [said(audio), *others] == ["Let in.", 1, "locked", 1]


def test_a_second_reader_fails_and_takes_nothing_from_the_first(found):
    message, audio = found["isReadOnce"]
    assert "only once" in message and said(audio) == "Once."


def test_a_failure_names_its_cause(found):
    expected = {
        "voice": "NOT_FOUND: .*plain",
        "option": "INVALID_ARGUMENT: .*pitch",
        "notJson": ".*BigInt",
        "key": "UNAUTHENTICATED",
        "keyForVoices": "UNAUTHENTICATED",
        "source": "the LLM broke",
        "notText": "text must be a string",
        "path": "UNAVAILABLE: cannot connect to 127.0.0.1",
        "compressed": "UNAVAILABLE: the connection was lost",
        "noResuming": "UNAVAILABLE: the connection was lost",
    }
    for name, message in found["fails"].items():
        assert re.match(expected.pop(name), message), message
    assert not expected


def test_the_types_are_the_codes_own_and_serve_a_user(need, app):
    need("tsc")
    run(PACKAGE, "tsc", "--declarationDir", app / "types")
    fresh = (app / "types/firstword.d.ts").read_text()
    assert fresh == (PACKAGE / "firstword.d.ts").read_text(), "run tsc in clients/js"
    run(app, "tsc", "--strict", "--noEmit", "--module", "nodenext", "typed.mts")


@pytest.mark.parametrize("message", [pb.Options, pb.Started, pb.Word, pb.FirstPacket, pb.Done])
def test_the_types_have_the_protos_fields(message):
    types = (PACKAGE / "protocol.d.ts").read_text()
    body = re.search(rf"interface {message.__name__} {{(.*?)\n}}", types, re.DOTALL)[1]
    fields = {field.json_name for field in message.DESCRIPTOR.fields}
    assert set(re.findall(r"^  (\w+)\??:", body, re.MULTILINE)) == fields
