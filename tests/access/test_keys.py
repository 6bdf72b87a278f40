import pytest

from serve_app.access.keys import Key, KeyRing, digest
from serve_app.access.quota import Quota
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
        ("", "keys: Field required"),
        ("keys: [{name: a, sha256: fw_swordfish}]", "keys.0.sha256"),
        ("keys: [{name: a, sha256: fw_swordfish", "not valid YAML"),
        ("{keys: [], fw_swordfish: 1}", "Extra inputs"),
        ("{version: 2, keys: []}", "version"),
        (f"keys: [{{name: a, sha256: {HASH}}}, {{name: b, sha256: {HASH}}}]", "same sha256"),
    ],
)
def test_a_bad_file_names_its_cause_and_never_a_key(tmp_path, content, cause):
    (tmp_path / "keys").write_text(content)
    with pytest.raises(SetupError, match=cause) as caught:
        KeyRing(tmp_path / "keys")
    assert "swordfish" not in str(caught.value)


def test_a_keys_debt_is_paid_off_at_its_rate():
    quota = Quota(Key(name="a", sha256=HASH, chars_per_minute=600), clock := Clock())
    quota.charge(900)
    with pytest.raises(RequestError) as caught:
        quota.enter()
    assert caught.value.retry_after_s == 30
    clock.now += 30.1
    quota.enter()
