"""What is repeated is merged, and text stays as written, wherever settings come from."""

from pathlib import Path

import pytest

from serve_app.cli.common import read_settings
from serve_app.config_loader import check_settings, load_settings
from serve_app.errors import SetupError

GUARDED = "auth: {keys_file: /k}\ntls: {cert_file: /c, key_file: /t}\n"


@pytest.fixture
def load(tmp_path):
    def load(content, *assignments, **environ):
        (tmp_path / "c.yaml").write_text(content)
        return load_settings(tmp_path / "c.yaml", assignments, environ=environ)

    return load


@pytest.mark.parametrize("first", ["auth:\n  keys_file: /k\n", "auth.keys_file: /k\n"])
@pytest.mark.parametrize("second", ["auth:\n", "auth: {}\n", "auth: {allowed_origins: []}\n"])
def test_a_repeated_section_keeps_the_keys(load, first, second, caplog):
    for content in (first + second, second + first, first + second + first):
        assert load(content).auth.keys_file == Path("/k")
    assert not caplog.records


def test_sections_merge_at_any_depth_and_in_any_source(load):
    model = "[{source: a, lm: {cpus: 2}, lm: {min_replicas: 3}}]"
    for settings in (
        load(f"models: {model}"),
        load("", f"models={model}"),
        load("", FIRSTWORD_MODELS=model),
    ):
        assert (settings.models[0].lm.cpus, settings.models[0].lm.min_replicas) == (2, 3)
    lexicon = load("text: {lexicon: {a: b}}\ntext.lexicon: {c.d: e}\ntext.lexicon.f.g: h")
    assert lexicon.text.lexicon == {"a": "b", "c.d": "e", "f.g": "h"}


@pytest.mark.parametrize("last", ["auth: {keys_file: /b}", "auth.keys_file: /b"])
def test_the_last_of_two_values_wins_with_one_warning(tmp_path, last, caplog):
    (file := tmp_path / "c.yaml").write_text(f"auth:\n  keys_file: /a\nhost: h\n{last}")
    assert read_settings(file, (), ["a"]).auth.keys_file == Path("/b")
    assert caplog.messages == [f"{file}: auth.keys_file is set at lines 2 and 4; the last wins"]


def test_a_repeated_list_is_one_setting(load, caplog):
    assert [model.source for model in load("models: [a]\nmodels: [b]").models] == ["b"]
    assert "lines 1 and 2" in caplog.text


@pytest.mark.parametrize("empty", ["", " ", "# none"])
def test_an_empty_value_turns_off_neither_keys_nor_tls(load, empty):
    names = ["AUTH_KEYS_FILE", "AUTH_ALLOWED_ORIGINS", "TLS_CERT_FILE", "TLS_KEY_FILE"]
    assert load(GUARDED, **{f"FIRSTWORD_{name}": empty for name in names}) == load(GUARDED)
    assert load(GUARDED, f"auth.keys_file={empty}", f"auth={empty}", "tls=") == load(GUARDED)


def test_a_setting_can_still_be_cleared(load):
    assert load(GUARDED, FIRSTWORD_AUTH_KEYS_FILE="null").auth.keys_file is None
    assert load(GUARDED, "auth=null").auth.keys_file is None
    assert load("", FIRSTWORD_ADMISSION_MAX_RTF="").admission.max_rtf is None


@pytest.mark.parametrize(
    "text", ["007", "1.10", "NO", "on", "0x1F", "1_000", "2026-01-02", "2026-13-45", ".inf"]
)
def test_text_stays_as_written(load, text):
    values = {
        "models": f"[{text}, {{source: a, name: {text}, version: {text}}}]",
        "text.lexicon": f"{{{text}: {text}}}",
        "aliases.voices": f"{{{text}: {text}}}",
        "fallback.model": text,
        "voices.dir": text,
    }
    variables = {f"FIRSTWORD_{k.replace('.', '_').upper()}": v for k, v in values.items()}
    for settings in (
        load("".join(f"{key}: {value}\n" for key, value in values.items())),
        load("", *(f"{key}={value}" for key, value in values.items())),
        load("", **variables),
    ):
        first, second = settings.models
        assert {first.source, second.name, second.version, settings.fallback.model} == {text}
        assert settings.text.lexicon[text] == settings.aliases.voices[text] == text
        assert settings.voices.dir.name == text


def test_text_that_looks_like_other_yaml(load):
    settings = load(
        "text.lexicon: {NULL: null, 1:30: half one, =: equals}\nstyles: {007: {speed: 2}}",
        "styles.007.instruction=Tone: calm",
        "host=::",
        "fallback.model='quoted'",
    )
    assert settings.text.lexicon == {"NULL": "null", "1:30": "half one", "=": "equals"}
    assert (settings.styles["007"].instruction, settings.styles["007"].speed) == ("Tone: calm", 2)
    assert (settings.host, settings.fallback.model) == ("::", "quoted")


def test_values_that_another_program_has_retyped_ask_for_quotes(caplog):
    assert check_settings({"models": [{"source": "a", "version": 1.1}]}).models[0].version == "1.1"
    assert "models.0.version" in caplog.text and "quotes" in caplog.text
    with pytest.raises(SetupError, match="text.lexicon.*quotes"):
        check_settings({"text": {"lexicon": {False: "number"}}})


@pytest.mark.parametrize(
    "content",
    ["host: !env HOST", "lm: !x {}", "a: &a [*a]", "{[a]: b}", "<<: 1", "grpc_port: !!int x"],
)
def test_odd_yaml_names_its_file(load, content):
    with pytest.raises(SetupError, match="c.yaml is not valid YAML"):
        load(content)


@pytest.mark.parametrize("first", ["{min_replicas: 3}", "{misspelt: 1}"])
def test_a_file_that_opened_unmerged_still_opens_and_keeps_its_keys(load, first, caplog):
    settings = load(f"{GUARDED}lm: {first}\nlm: {{max_replicas: 2}}\nauth:\n")
    assert (settings.lm.max_replicas, settings.auth.keys_file) == (2, Path("/k"))
    assert "only the last" in caplog.text and "setting lm" in caplog.text
    with pytest.raises(SetupError, match="auth.key_file"):
        load("auth: {key_file: /k}\nauth:\n")


def test_a_version_that_is_valid_only_as_a_number_still_opens(load):
    assert load("models: [{source: a, version: +1}]").models[0].version == "1"
