"""Each format as the first release wrote it. Never write these files again with later code.

People write config.yaml and typed-keys.yaml. config.json is what that release read from the first.
"""

import json
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from serve_app.access.keys import digest, owner_of, read_keys
from serve_app.cli.commands.keys import keys
from serve_app.config import Settings
from serve_app.config_loader import load_settings
from serve_app.rollout.decision import Decision, DecisionFile
from serve_app.routing.phrases import PhrasePack
from serve_app.routing.router import Router
from tests.support.fakes import CARD

PCM = np.arange(12000) % 100 * 50


@pytest.fixture
def files(tmp_path):
    return shutil.copytree(Path(__file__).with_name("files"), tmp_path / "files")


def start(files, keys_file="typed-keys.yaml"):
    return Router(
        Settings(auth={"keys_file": files / keys_file}, voices={"dir": files / "voices"}), [CARD]
    )


def transcripts(router, secret):
    owner = owner_of(router.authenticate(f"Bearer {secret}"))
    return [voice.transcript for voice in router.voice_store.read_all(owner).values()]


def type_keys(files, *names):
    """Each key's secret is its name."""
    entries = [f"- {{name: {name}, sha256: {digest(name.strip(chr(39)))}}}\n" for name in names]
    (files / "typed-keys.yaml").write_text("keys:\n" + "".join(entries))


def test_config(files, caplog):
    expected = json.loads((files / "config.json").read_text())
    expected["models"][1]["version"], expected["models"][1]["canary"]["version"] = "1.10", "1.20"
    assert load_settings(files / "config.yaml", environ={}) == Settings(**expected)
    assert not caplog.records


def test_keys(files):
    app, admin = read_keys(files / "keys.yaml")
    assert (app.max_streams, app.chars_per_minute, app.priority) == (3, 600, "batch")
    assert (app.name, app.admin, admin.name, admin.admin) == ("app", False, "042", True)
    assert start(files, "keys.yaml").authenticate("Bearer 042").admin


def test_phrase_pack(files):
    pack = PhrasePack.load(files / "phrases")
    assert (pack.voice, pack.sample_rate) == ("narrator", 8000)
    np.testing.assert_allclose(pack.find("Un café, s'il vous plaît.") * 32767, PCM[:400], atol=0.01)


def test_voice(files):
    store = start(files, "keys.yaml").voice_store
    voice, pcm = store.load(store.find("app", "mine").id)
    assert (voice.name, voice.language, voice.transcript) == ("Mine", "en", "Said by app.")
    np.testing.assert_array_equal(pcm, PCM)


def test_decision(files):
    assert DecisionFile(files, "narrator", "v1", "v2").read() == Decision(
        number=1, state="promoted", reason="by an operator", decided_at="2026-12-01T09:00:00+00:00"
    )


def decision_file(files, stable, canary):
    model = f"{{source: a, version: {stable}, canary: {{source: b, version: {canary}}}}}"
    (model,) = load_settings(None, [f"models=[{model}]"], environ={}).models
    cards = [replace(CARD, version=own.version) for own in (model, model.canary)]
    versions = [card.version for card in pickle.loads(pickle.dumps(cards))]  # As Ray passes them.
    return DecisionFile(files, "narrator", *versions)


def test_a_decision_under_retyped_versions_holds_until_the_next(files):
    file = decision_file(files, "1.10", "1.20")
    assert file.path.name == "narrator@1.10@1.20.json"
    assert (file.read().number, file.read().state) == (2, "rolled_back")
    file.write(later := Decision(number=3))
    assert file.read() == later


def test_a_decision_holds_for_no_version_that_only_looks_alike(files):
    assert decision_file(files, "'1.10'", "'1.20'").read() == Decision()
    decision_file(files, "2.0", "2.1").write(Decision(number=1, state="promoted"))
    assert decision_file(files, "2.0", "2.10").read() == Decision()


def test_a_voice_under_a_retyped_name_stays_with_its_key(files):
    router = start(files)
    assert router.authenticate("Bearer 007").name == "007"
    assert transcripts(router, "007") == ["Said by 7."]
    for names in (["7", "007"], ["7", "07", "'007'"]):
        type_keys(files, *names)
        assert transcripts(start(files), "007") == ["Said by 7."]
        assert transcripts(start(files), "7") == []
    type_keys(files, "7")
    assert transcripts(start(files), "7") == []


@pytest.mark.parametrize("is_writable", [True, False])
@pytest.mark.parametrize(("old", "new"), [("007", "7"), ("7", "007")])
def test_a_key_added_before_any_router_ran_gets_no_voices(files, old, new, is_writable):
    type_keys(files, old)
    if not is_writable:
        for folder in files.glob("voices/*"):
            (folder / ".lock").mkdir()
    secret = CliRunner().invoke(keys, ["add", str(files / "typed-keys.yaml"), new]).stdout
    router = start(files)
    assert (transcripts(router, old), transcripts(router, secret)) == (["Said by 7."], [])


@pytest.mark.parametrize("names", [["'007'"], ["7", "007"]])
def test_007_does_not_get_the_voices_of_7(files, names):
    type_keys(files, *names)
    assert transcripts(start(files), "007") == []
