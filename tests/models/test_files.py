"""Missing and damaged model files."""

import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from serve_app.config import ModelSettings
from serve_app.errors import SetupError
from serve_app.models.base import EngineOptions
from serve_app.models.catalog import open_models
from serve_app.models.piper.family import config_path
from serve_app.models.qwen3 import family as qwen3
from serve_app.models.qwen3.config import ALL_FILES, CODEC_WEIGHTS, GENERATION, MERGES
from serve_app.models.runtime.weights import Weights
from tests.support.downloads import piper_voice

DAMAGE = {
    "missing": lambda file: file.unlink(),
    "empty": lambda file: file.write_bytes(b""),
    "cut short": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
    "a Git LFS pointer": lambda file: file.write_text("version https://git-lfs.github.com/spec/v1"),
}


def open_model(*sources):
    return open_models([ModelSettings(source=str(source)) for source in sources])[0]


@pytest.fixture
def checkpoint(checkpoints, tmp_path):
    return shutil.copytree(checkpoints / "endless", tmp_path / "model")


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["v.onnx", "v.onnx.json"])
def test_piper(tmp_path, name, damage):
    shutil.copy(piper_voice(), tmp_path / "v.onnx")
    shutil.copy(config_path(piper_voice()), tmp_path / "v.onnx.json")
    DAMAGE[damage](tmp_path / name)
    with pytest.raises(SetupError, match=f"{name} is (missing|damaged)"):
        open_model(tmp_path / "v.onnx")


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", [name for name in ALL_FILES if name not in (GENERATION, MERGES)])
def test_qwen3(checkpoint, name, damage):
    DAMAGE[damage](checkpoint / name)
    with pytest.raises(SetupError, match=f"model/{name} is (missing|damaged)"):
        open_model(checkpoint)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tensors: tensors.pop("decoder.decoder.5.beta"), "no tensor decoder.decoder.5.beta"),
        (lambda tensors: tensors.update({"decoder.new": torch.ones(1)}), "such as decoder.new"),
    ],
)
def test_a_missing_or_unknown_tensor_stops_the_load(checkpoint, change, message):
    tensors = {name: t.clone() for name, t in load_file(checkpoint / CODEC_WEIGHTS).items()}
    change(tensors)
    save_file(tensors, checkpoint / CODEC_WEIGHTS)
    with pytest.raises(SetupError, match=message):
        qwen3.load_decoder(checkpoint, EngineOptions())


@pytest.mark.parametrize(
    ("stored", "setting", "used"),
    [
        (torch.bfloat16, "auto", torch.bfloat16),
        (torch.bfloat16, "float32", torch.float32),
        (torch.float16, "auto", torch.float32),
    ],
)
def test_a_checkpoint_runs_in_its_own_dtype_but_never_float16(tmp_path, stored, setting, used):
    save_file({"w": torch.arange(6, dtype=stored).view(2, 3)}, tmp_path / "w")
    tensor = Weights.load(tmp_path / "w", torch.device("cpu"), setting).take("w")
    assert (tensor.dtype, tensor.tolist()) == (used, [[0, 1, 2], [3, 4, 5]])


def test_a_hub_name_is_found_in_the_cache(checkpoints, tmp_path, monkeypatch):
    repo = tmp_path / "models--Qwen--Qwen3-TTS-12Hz-0.6B-CustomVoice"
    shutil.copytree(checkpoints / "endless", repo / "snapshots" / ("a" * 40))
    (repo / "refs").mkdir()
    (repo / "refs/main").write_text("a" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    for name in ("Qwen/Qwen3-TTS-12Hz-0.6B-CustomVoice", "Qwen3-TTS-12Hz-0.6B-CustomVoice"):
        card = open_model(name).card
        assert (card.name, next(iter(card.voices))) == ("Qwen3-TTS-12Hz-0.6B-CustomVoice", "ryan")


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        (["nonsense"], "not found"),
        (["/no/such/folder"], "not found"),
        ([__file__], "is not a model"),
        (["xx_XX-nobody-low"], "cannot download xx/xx_XX/nobody/low/"),
        (["en_US-ljspeech-medium"] * 2, "two models are named"),
    ],
)
def test_bad_names(sources, message):
    with pytest.raises(SetupError, match=message):
        open_model(*sources)
