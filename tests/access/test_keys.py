import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from serve_app.access.keys import Key, KeyRing, digest, read_keys, write_keys
from serve_app.access.quota import Quota
from serve_app.cli.commands.keys import add, remove
from serve_app.errors import RequestError, SetupError
from tests.support.clock import Clock

HASH = digest("secret")
VERSION_1 = f"""\
version: 1
keys:
  - name: app
    sha256: {HASH.upper()}
    max_streams: 3
    chars_per_minute: 600
    priority: batch
"""


@pytest.mark.parametrize("header", ["Bearer secret", "bearer  secret "])
def test_a_file_of_version_1_opens(tmp_path, header):
    (tmp_path / "keys").write_text(VERSION_1)
    key = KeyRing(tmp_path / "keys").authenticate(header)
    assert (key.name, key.max_streams, key.chars_per_minute, key.priority) == (
        "app",
        3,
        600,
        "batch",
    )


@pytest.mark.parametrize("header", ["", "secret", "Basic secret", "Bearer", f"Bearer {HASH}"])
def test_nothing_but_the_key_itself_will_do(tmp_path, header):
    (tmp_path / "keys").write_text(VERSION_1)
    with pytest.raises(RequestError):
        KeyRing(tmp_path / "keys").authenticate(header)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("key: []", "key: Extra inputs"),
        ("{fw_swordfish: 1, fw_swordfish: 2}", "Extra inputs"),
        ("keys: [{name: a, sha256: fw_swordfish}]", "keys.0.sha256"),
        ("keys: [{name: a, sha256: fw_swordfish", "not valid YAML"),
        ("{keys: [], fw_swordfish: 1}", "Extra inputs"),
        ("{version: 2, keys: []}", "version"),
        (f"keys: [{{name: a, sha256: {HASH}}}, {{name: b, sha256: {HASH}}}]", "same sha256"),
    ],
)
def test_a_bad_file_names_its_cause_and_never_a_key(tmp_path, content, cause, caplog):
    (tmp_path / "keys").write_text(content)
    with pytest.raises(SetupError, match=cause) as caught:
        KeyRing(tmp_path / "keys")
    assert "swordfish" not in str(caught.value) + caplog.text


def test_a_keys_debt_is_paid_off_at_its_rate():
    quota = Quota(Key(name="a", sha256=HASH, chars_per_minute=600), clock := Clock())
    quota.charge(900)
    with pytest.raises(RequestError) as caught:
        quota.enter()
    assert caught.value.retry_after_s == 30
    clock.now += 30.1
    quota.enter()


@pytest.fixture
def file(tmp_path):
    (tmp_path / "keys").write_text(VERSION_1)
    return tmp_path / "keys"


@pytest.mark.parametrize(
    "content", ["", "\n", "# none\n", "version: 1\n", "keys:\n", "keys:\n  -\n", "keys: []"]
)
def test_a_file_with_no_keys_admits_nobody(file, content):
    ring = KeyRing(file)
    file.write_text(content)
    ring._reload()
    ring._reload()
    for emptied in (ring, KeyRing(file)):
        with pytest.raises(RequestError):
            emptied.authenticate("Bearer secret")


def test_a_file_that_is_empty_while_it_is_saved_locks_nobody_out(file):
    ring = KeyRing(file)
    for content in ("", VERSION_1):
        file.write_text(content)
        ring._reload()
        assert ring.authenticate("Bearer secret")


def test_a_revocation_outlasts_a_failed_read(file, monkeypatch, caplog):
    def fail(path):
        raise OSError(24, "Too many open files")

    ring = KeyRing(file)
    write_keys(file, [Key(name="other", sha256=digest("other"))])
    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", fail)
        ring._reload()
        ring._reload()
    ring._reload()
    assert len(caplog.records) == 1
    with pytest.raises(RequestError):
        ring.authenticate("Bearer secret")


def test_repeated_lists_of_keys_are_joined(file, caplog):
    def entry(name, secret):
        return f"- {{name: {name}, sha256: {digest(secret)}}}\n"

    first = entry("a", "a") + entry("b", "old") + entry("c", "c")
    file.write_text(f"keys:\n{first}keys:\n{entry('b', 'new')}{entry('renamed', 'c')}")
    found = {key.name: key.sha256 for key in read_keys(file)}
    assert found == {"a": digest("a"), "b": digest("new"), "renamed": digest("c")}
    assert "lines 1 and 5" in caplog.text


@pytest.mark.parametrize("name", ["007", "1.10", "NO", "null", "1:30", "2026-01-02"])
def test_a_name_stays_as_written(file, name):
    file.write_text(
        VERSION_1.replace("app", name).replace(HASH.upper(), "0" * 64) + "    admin: yes"
    )
    add.callback(file, "other")
    key, _ = read_keys(file)
    assert (key.name, key.sha256, key.admin) == (name, "0" * 64, True)


def test_edits_at_once_lose_nothing(file, monkeypatch):
    printed, ready = [], threading.Barrier(9)
    monkeypatch.setattr("click.echo", printed.append)
    (link := file.with_name("link")).symlink_to(file)

    def edit(number):
        ready.wait()
        if number:
            add.callback(link if number % 2 else file, f"key-{number}")
        else:
            remove.callback(file, "app")

    with ThreadPoolExecutor(9) as pool:
        list(pool.map(edit, range(9)))
    assert len(printed) == 8
    assert {key.sha256 for key in read_keys(file)} == set(map(digest, printed))


def test_a_bad_list_that_a_later_one_replaced_does_not_stop_the_file(file, caplog):
    file.write_text("keys: [{name: draft}]\n" + VERSION_1)
    assert [key.name for key in read_keys(file)] == ["app"]
    assert "only the last" in caplog.text
