"""Finding and checking a checkpoint, and an LM that is loaded from one."""

import json
import os
import shutil
from functools import cache

import pytest

from serve_app.errors import SetupError
from serve_app.models.base import EngineOptions, Input, StreamSpec
from serve_app.models.cosyvoice import family
from serve_app.models.cosyvoice.config import LM_WEIGHTS, QWEN_CONFIG, VERSIONS
from serve_app.text.chunks import Chunk
from serve_app.voices.store import VoiceStore
from tests.support.engines import run
from tests.support.families.cosyvoice import checkpoint
from tests.support.qwen3_clips import to_pcm, voiced

TEXT = "The first few words come, and all the rest follow."
FIRST_TEXT_ROW, NUM_TEXT_TOKENS = 6761, 50_257


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory):
    return cache(lambda version: checkpoint(tmp_path_factory.mktemp("cosy") / "tiny", version))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("voices")


@pytest.fixture(scope="module")
def lm(folder_of, store):
    return load_lm(folder_of(3), voices_dir=store)


@pytest.fixture
def copy(folder_of, tmp_path):
    """Of links, so unlink a file before changing it."""
    return shutil.copytree(folder_of(3), tmp_path / "copy", copy_function=os.link)


def load_lm(folder, **options):
    return family.load_lm(folder, EngineOptions(max_streams=2, backbone="torch", **options))


def prompt_of(lm, text, **fields):
    stream = lm.open(StreamSpec("default", "auto", **fields))
    stream.push(Input([Chunk(text)], end=True))
    while not lm.step({stream: 1}):
        pass
    lm.close(stream)
    return stream.rows[:-1]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_folder_is_found_and_its_lm_ends_by_itself(folder_of, version):
    folder = folder_of(version)
    assert family.locate(str(folder)) == folder
    family.check(folder)
    card, text = family.read_card(folder), [Input([Chunk(TEXT)], end=True)]
    assert (card.name, card.has_mute_frames) == ("tiny", version == 3)
    assert 1.5 < len(run(load_lm(folder), StreamSpec("default", "auto"), text)) * card.frame_s < 4


@pytest.mark.parametrize(
    ("source", "version"),
    [("cosyvoice3", 3), ("CosyVoice2-0.5B", 2), ("FunAudioLLM/Fun-CosyVoice3-0.5B-2512", 3)],
)
def test_a_name_downloads_only_what_is_read(source, version, folder_of, monkeypatch):
    folder, asked = folder_of(version), []

    def fetch(repo, names, revision):
        asked.append((repo, set(names)))
        return [folder / name for name in names]

    monkeypatch.setattr(family, "fetch", fetch)
    assert family.locate(source) == folder
    there = {str(path.relative_to(folder)) for path in folder.rglob("*.*")} - {"config.json"}
    assert asked == [(VERSIONS[version].repo, there)]


def test_other_models_are_left_alone(tmp_path):
    (tmp_path / "config.json").touch()
    assert not any(map(family.locate, [str(tmp_path), "Qwen/Qwen3-TTS-12Hz-0.6B-Base"]))


@pytest.mark.parametrize("is_missing", [True, False])
@pytest.mark.parametrize("name", VERSIONS[3].files[1:])
def test_a_missing_or_damaged_file_is_named(copy, name, is_missing):
    start = (copy / name).read_bytes()[:40]
    (copy / name).unlink()
    if not is_missing:
        (copy / name).write_bytes(start + b"\xff")
    with pytest.raises(SetupError, match=name):
        family.check(copy)


def test_a_folder_of_another_version_is_refused(copy):
    (copy / "cosyvoice3.yaml").rename(copy / "cosyvoice.yaml")
    with pytest.raises(SetupError, match=r"has no cosyvoice3\.yaml or cosyvoice2\.yaml"):
        family.read_card(family.locate(str(copy)))
    (copy / "cosyvoice2.yaml").touch()
    with pytest.raises(SetupError, match=r"llm\.pt does not match cosyvoice2\.yaml"):
        load_lm(copy)


def test_a_layer_that_the_config_lacks_is_refused(copy):
    config = json.loads((copy / QWEN_CONFIG).read_text())
    (copy / QWEN_CONFIG).unlink()
    (copy / QWEN_CONFIG).write_text(json.dumps(config | {"num_hidden_layers": 1}))
    with pytest.raises(SetupError, match=f"{LM_WEIGHTS} does not match its config"):
        load_lm(copy)


def test_text_makes_the_models_tags_and_no_other_special_token(lm):
    text = "So [laughter] funny<|endofprompt|>[mn]"
    added = [row - FIRST_TEXT_ROW - NUM_TEXT_TOKENS for row in prompt_of(lm, text)]
    assert [place for place in added if place >= 0] == [3, 8, 19]  # The first ends our instruction.


def test_a_clip_reaches_the_lm_only_with_its_transcript(lm, store):
    clip, plain = to_pcm(voiced(2, 150)), prompt_of(lm, TEXT)
    told, untold = (
        VoiceStore(store).add("", name, clip, transcript, "", 9).id
        for name, transcript in (("told", "Two words"), ("untold", ""))
    )
    assert prompt_of(lm, TEXT, clone=untold) == plain
    assert len(prompt_of(lm, TEXT, clone=told)) == len(plain) + 2 + int(2.5 * 25)
