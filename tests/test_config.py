import re
from pathlib import Path

import pytest

from serve_app.cli.common import read_settings
from serve_app.config_loader import load_settings, setting_keys
from serve_app.errors import SetupError

CONFIG = """\
text:
  idle_ms: 100
router:
lm: {min_replicas: 2, cpus: 3}
models:
  - a.onnx
  - {source: b, name: big, lm: {min_replicas: 4}}
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "c.yaml").write_text(CONFIG)
    return tmp_path / "c.yaml"


def test_later_sources_win(file):
    env = {"FIRSTWORD_TEXT_IDLE_MS": "200", "FIRSTWORD_SERVICE_HOST": "from Kubernetes"}
    assert load_settings(file, environ={}).text.idle_ms == 100
    assert load_settings(file, environ=env).text.idle_ms == 200
    assert load_settings(file, ["text.idle_ms=300"], environ=env).text.idle_ms == 300
    assert load_settings(None, ["grpc_port=1"], {"grpc_port": 2}).grpc_port == 2


def test_a_model_overrides_only_what_it_names(file):
    settings = load_settings(file)
    plans = [settings.stage(model, "lm") for model in settings.models]
    assert [(plan.min_replicas, plan.cpus) for plan in plans] == [(2, 3), (4, 3)]


def test_a_model_on_the_command_line_keeps_its_config(file):
    settings = read_settings(file, (), ["big", "c"])
    assert [settings.stage(model, "lm").min_replicas for model in settings.models] == [4, 2]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(file, encoding):
    expected = load_settings(file)
    file.write_bytes(CONFIG.replace("\n", "\r\n").encode(encoding))
    assert load_settings(file) == expected


@pytest.mark.parametrize(
    ("assignments", "message"),
    [
        (["text.idel_ms=1"], "unknown setting text.idel_ms; nearest: text.idle_ms"),
        (["lmm.cpus=1"], "unknown setting lmm.cpus; nearest: lm.cpus"),
        (["text.idle_ms=soon"], "setting text.idle_ms: Input should be a valid number"),
        (["router.replicas=0"], "setting router.replicas: .* greater than or equal to 1"),
        (["lm.dtype=float16"], "setting lm.dtype: .*bfloat16"),
        (["lm.min_replicas=3", "lm.max_replicas=2"], "max_replicas is below min_replicas"),
        (["host=a", "host.x=1"], "host is not a section"),
        (["text.idle_ms"], "--set takes KEY=VALUE"),
        (["host=[x"], "not valid YAML"),
    ],
)
def test_bad_settings_name_their_cause(assignments, message):
    with pytest.raises(SetupError, match=message) as caught:
        load_settings(None, assignments)
    assert "\n" not in str(caught.value)


def test_bad_files_name_their_cause(tmp_path):
    with pytest.raises(SetupError, match="No such file"):
        load_settings(tmp_path / "none.yaml")
    (tmp_path / "list.yaml").write_text("- 1")
    with pytest.raises(SetupError, match="must hold a mapping"):
        load_settings(tmp_path / "list.yaml")


def test_every_setting_is_documented():
    page = (Path(__file__).parents[1] / "docs/settings.md").read_text()
    assert set(setting_keys()) <= set(re.findall(r"`([\w.]+)`", page))
