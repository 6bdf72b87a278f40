"""Downloads from a mock hub: one commit for a whole deployment, and outages."""

import hashlib
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from huggingface_hub import constants, file_download, hf_hub_download
from huggingface_hub.utils import _http, httpx

from serve_app.cli.commands.pull import pull
from serve_app.config_loader import check_settings
from serve_app.deploy import entry
from serve_app.errors import SetupError
from serve_app.models import files, outages
from serve_app.models.base import EngineOptions
from serve_app.models.catalog import open_models
from serve_app.models.chatterbox import config as chatterbox
from serve_app.models.cosyvoice.config import VERSIONS
from serve_app.models.outages import FEW_TRIES, Outage, download_error
from serve_app.models.piper import family as piper
from serve_app.models.qwen3 import config as qwen3_files
from serve_app.models.qwen3 import family as qwen3
from serve_app.models.registry import locate
from serve_app.models.revisions import commit_of, unpin
from serve_app.models.vibevoice import config as vibevoice_files
from serve_app.models.vibevoice import family as vibevoice
from serve_app.models.vibevoice import sources
from serve_app.stages.build import build_runner
from tests.support import fakes
from tests.support.hub import Hub

VOICE = "en_US-some-low"
FILES = [f"en/en_US/some/low/{VOICE}.onnx.json", f"en/en_US/some/low/{VOICE}.onnx"]
RELEASED_LABEL = hashlib.sha256(VOICE.encode()).hexdigest()[:8]
OUTAGES = [429, 500, 503, "drop", "cut"]


class Site:
    """The hub, and the machine that downloads from it. A voice's weights are a word."""

    def __init__(self, hub, folder, monkeypatch):
        self.hub, self._folder, self._patch = hub, folder, monkeypatch.setattr
        self.waits, self.loaded, self.on_wait = [], [], lambda: None
        self.use_machine("head")
        self.set_offline(False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        self._patch(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        self._patch(outages, "time", SimpleNamespace(sleep=self._wait))
        for module in (_http, file_download):  # The client has a few retries of its own.
            self._patch(module, "time", SimpleNamespace(sleep=lambda _: None))
        self._patch(piper, "read_card", lambda path: fakes.CARD)
        self._patch(piper, "check", lambda path: None)
        self._patch(piper, "load_lm", self._load)

    def publish(self, weights, branch="main", repo=piper.REPO, names=FILES):
        folder = self._folder / "repos" / repo
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(f"{weights} {name}")
        return self.hub.commit(repo, folder, branch)

    def use_machine(self, name):
        self._patch(constants, "HF_HUB_CACHE", str(self._folder / name))

    def set_offline(self, is_offline):
        self._patch(constants, "HF_HUB_OFFLINE", is_offline)

    def break_for(self, outage, num_waits):
        self.hub.outage, last = outage, len(self.waits) + num_waits
        self.on_wait = lambda: len(self.waits) == last and setattr(self.hub, "outage", None)

    def start_replica(self, model):
        build_runner(model.source, model.card, "lm", EngineOptions())
        return self.loaded.pop()

    def _wait(self, seconds):
        self.waits.append(seconds)
        assert len(self.waits) < 100
        self.on_wait()

    def _load(self, path, options):
        self.loaded.append(weights_of(path))
        return fakes.EchoLm()


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr("serve_app.stages.build.tune", lambda *_: None)
    monkeypatch.setattr("serve_app.stages.build.StageRunner", lambda *_: None)
    with Hub() as hub:
        yield Site(hub, tmp_path, monkeypatch)


def weights_of(path):
    (weights,) = {file.read_text().split()[0] for file in path.parent.iterdir()}
    return weights


def open_all(**model):
    return open_models(check_settings({"models": [{"source": VOICE} | model]}).models)


def test_every_replica_loads_the_commit_that_the_deployment_found(site):
    first = site.publish("old")
    (model,) = open_all()
    second = site.publish("new")
    site.use_machine("with a later cache")
    (later,) = open_all()
    assert (model.card.commit, later.card.commit) == (first, second)
    assert model.source != later.source, "routers tell other weights by this"
    assert model.card.version == later.card.version == RELEASED_LABEL
    for machine in ("with a later cache", "new", "head"):
        site.use_machine(machine)
        assert (site.start_replica(model), site.start_replica(later)) == ("old", "new")
    assert open_all()[0].source == model.source, "a replica has moved the cache's branch"


def test_a_branch_that_moves_during_a_download_mixes_no_files(site, monkeypatch):
    def download_and_move(*args, **options):
        path = hf_hub_download(*args, **options)
        site.publish("new")
        return path

    site.publish("old")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download_and_move)
    assert weights_of(locate(VOICE)[1]) == "old"


@pytest.mark.parametrize(
    ("source", "repo", "names"),
    [
        (VOICE, piper.REPO, FILES),
        (qwen3.EXAMPLE, qwen3.EXAMPLE, qwen3_files.ALL_FILES),
        ("cosyvoice3", VERSIONS[3].repo, VERSIONS[3].files),
        ("chatterbox-turbo", "ResembleAI/chatterbox-turbo", chatterbox.ALL_FILES),
        (vibevoice.EXAMPLE, vibevoice.EXAMPLE, [vibevoice_files.CONFIG, vibevoice_files.WEIGHTS]),
    ],
)
def test_each_family_downloads_its_revision_alone(site, monkeypatch, source, repo, names):
    for module in (qwen3, vibevoice):
        monkeypatch.setattr(module, "load_config", lambda path: None)
    monkeypatch.setattr(sources, "VOICE_SHA256", {})
    vocabulary = {"repo": sources.TOKENIZER_REPO, "names": ["vocab.json", "merges.txt"]}
    monkeypatch.setattr(sources, "TOKENIZER_COMMIT", site.publish("old", **vocabulary))
    site.publish("new", **vocabulary)
    commit = site.publish("old", "refs/pr/1", repo, names)
    site.publish("new", "main", repo, names)
    assert commit_of(locate(source, "refs/pr/1")[1]) == commit
    got = [path.read_text() for path in Path(constants.HF_HUB_CACHE).glob("*/blobs/*")]
    assert {f"old {name}" for name in names} <= set(got)
    assert all(content.startswith("old") for content in got)


def test_a_canary_can_be_another_revision_of_the_same_source(site):
    first, second = site.publish("old"), site.publish("new", "v2")
    stable, canary = open_all(canary={"source": VOICE, "revision": "v2"})
    assert (site.start_replica(stable), site.start_replica(canary)) == ("old", "new")
    labels = [open_all(revision=own)[0].card.version for own in (None, "main", "v2", first, second)]
    assert labels[:3] == [RELEASED_LABEL, RELEASED_LABEL, canary.card.version]
    assert len(set(labels)) == 4, "a decision about one revision would hold for another"
    assert open_all(revision=second, version="mine")[0].card.version == "mine"
    with pytest.raises(SetupError, match="different `version` labels"):
        open_all(revision="v2", canary={"source": VOICE, "revision": "v2"})


def test_a_cache_that_the_first_release_filled_needs_no_hub(site):
    commit = site.publish("old")
    for name in FILES:
        hf_hub_download(piper.REPO, name)
    site.publish("new")
    site.hub.requests.clear()
    for is_offline in (False, True):
        site.set_offline(is_offline)
        for revision in (None, commit):
            assert site.start_replica(*open_all(revision=revision)) == "old"
    assert not site.hub.requests


def test_what_is_pulled_is_there_offline(site):
    revisions = {"a": None, "b": "v1.0", "c": site.publish("c", "other")}
    site.publish("a")
    site.publish("b", "v1.0")
    for revision in revisions.values():
        result = CliRunner().invoke(pull, [VOICE, *(["--revision", revision] if revision else [])])
        assert result.exit_code == 0
    site.set_offline(True)
    for weights, revision in revisions.items():
        assert site.start_replica(*open_all(revision=revision)) == weights


def test_a_failed_download_leaves_the_cache_usable(site):
    site.publish("old")
    open_all()
    site.publish("new", names=[*FILES, "more"])
    site.hub.outage = "cut"
    with pytest.raises(Outage):
        files.fetch(piper.REPO, ["more"])
    site.set_offline(True)
    assert site.start_replica(*open_all()) == "old"


def test_a_local_source_has_no_revision(site, tmp_path):
    folder = tmp_path / "snapshots" / ("a" * 40) / f"voice@{'b' * 40}"
    folder.mkdir(parents=True)
    (folder / "v.onnx").write_text("local")
    (model,) = open_all(source=str(folder))
    assert (model.source, model.card.commit) == (str(folder / "v.onnx"), "")
    assert unpin(str(folder)) == (str(folder), None)
    with pytest.raises(SetupError, match="only a hub's model has a revision"):
        open_all(source=str(folder), revision="v2")


@pytest.mark.parametrize("revision", ["", "../x", "a/../../x", "/x", "a b", "a@b"])
def test_a_malformed_revision_is_refused(revision):
    with pytest.raises(SetupError, match="setting models.0.revision"):
        open_all(revision=revision)


@pytest.mark.parametrize("outage", OUTAGES)
def test_the_build_and_a_replica_outlast_an_outage(site, monkeypatch, caplog, outage):
    monkeypatch.setattr(entry, "start_logging", lambda *_: None)
    monkeypatch.setattr(entry, "build_app", lambda settings, plans, *_: plans[0].model)
    site.publish("old")
    site.break_for(outage, 8)
    model = entry.build({"models": [VOICE]})
    site.use_machine("new")
    site.break_for(outage, 8)
    assert site.start_replica(model) == "old"
    for wait_s, limit_s in zip(site.waits, [2, 4, 8, 16, 32, 60, 60, 60] * 2, strict=True):
        assert limit_s / 2 <= wait_s <= limit_s
    assert len(set(site.waits)) == 16
    told = [line for line in caplog.messages if "trying again" in line]
    assert len(told) == 16 and all(f"cannot download {FILES[0]}" in line for line in told)


@pytest.mark.parametrize("outage", [503, "drop"])
def test_a_person_gets_a_few_tries_and_then_the_cause(site, outage):
    site.publish("old")
    site.hub.outage = outage
    error = CliRunner().invoke(pull, [VOICE]).exception
    assert isinstance(error, SetupError) and len(site.hub.requests) == FEW_TRIES
    assert {503: "503", "drop": "disconnected"}[outage] in str(error)
    site.break_for(outage, FEW_TRIES - 1)
    assert CliRunner().invoke(pull, [VOICE]).exit_code == 0


@pytest.mark.parametrize(
    ("source", "revision", "trouble", "message"),
    [
        ("en_US-other-low", None, None, "404 .EntryNotFound"),
        ("no/such", None, None, "404 .RepoNotFound"),
        ("no/such--name", None, None, "cannot download config.json from no/such--name"),
        (VOICE, "v9", None, "at v9: the hub answers 404 .RevisionNotFound"),
        (VOICE, None, 401, "401.*HF_TOKEN"),
        (VOICE, None, 403, "403.*HF_TOKEN"),
        (VOICE, None, 200, "names no commit"),
        (VOICE, None, "offline", "HF_HUB_OFFLINE"),
        (VOICE, "c" * 40, "offline", "at c{40}.*HF_HUB_OFFLINE"),
    ],
)
def test_a_mistake_fails_at_once_even_in_a_deployment(site, source, revision, trouble, message):
    site.publish("old")
    site.hub.outage = trouble
    site.set_offline(trouble == "offline")
    with pytest.raises(SetupError, match=message):
        locate(source, revision, is_patient=True)
    assert not site.waits


def test_a_mirror_that_answers_with_another_commit_is_refused(site):
    site.publish("new", branch="c" * 40)
    with pytest.raises(SetupError, match="another commit"):
        locate(VOICE, "c" * 40, is_patient=True)


@pytest.mark.parametrize(
    ("error", "may_pass"),
    [
        (httpx.ConnectError("refused"), True),
        (httpx.ReadTimeout(""), True),
        (httpx.ProxyError("502"), True),
        (OSError("Consistency check failed: file should be of size 2"), True),
        (RuntimeError("Request error: HTTP status server error (503 Service Unavailable)"), True),
        (RuntimeError("Request middleware error: error sending request"), True),
        (RuntimeError("Request error: HTTP status client error (404 Not Found)"), False),
        (OSError(28, "No space left on device"), False),
        (httpx.UnsupportedProtocol("no scheme"), False),
        (httpx.LocalProtocolError("Illegal header value b'Bearer secret '"), False),
    ],
)
def test_other_failures(error, may_pass):
    explained = download_error("a file", error)
    assert isinstance(explained, Outage) == may_pass and "secret" not in str(explained)


@pytest.mark.parametrize("outage", OUTAGES)
def test_vibevoices_voices_outlast_an_outage(site, monkeypatch, tmp_path, outage):
    site.publish("old", repo="voices", names=["v.pt"])
    monkeypatch.setattr(constants, "HF_HOME", str(tmp_path))
    monkeypatch.setattr(sources, "VOICES_URL", f"{site.hub.url}/voices/resolve/main")
    monkeypatch.setattr(sources, "VOICE_SHA256", {"v": hashlib.sha256(b"old v.pt").hexdigest()})
    monkeypatch.setattr(vibevoice, "load_config", lambda path: None)
    (folder := tmp_path / "model").mkdir()
    (folder / "config.json").write_text('{"model_type": "vibevoice"}')
    (folder / "vocab.json").touch()
    site.break_for(outage, 6)
    locate(str(folder), is_patient=True)
    assert (sources.voices_folder(folder) / "v.pt").read_text() == "old v.pt"
    assert len(site.waits) == 6
