"""Checkpoints in torch's own format."""

import os
import zipfile

import pytest
import torch

from serve_app.errors import SetupError
from serve_app.models.runtime.checks import check_archive
from serve_app.models.runtime.weights import Weights


def load(path, **options):
    return Weights.load(path, torch.device("cpu"), "auto", **options)


def test_tensors_load_without_a_prefix_or_what_training_left(tmp_path):
    torch.save({"generator.a": torch.ones(3), "epoch": 7}, path := tmp_path / "model.pt")
    check_archive(path)
    weights = load(path, without_prefix="generator.")
    assert weights.take("a").tolist() == [1, 1, 1]
    weights.check_all_used(except_under=())


def test_a_pickle_runs_no_code(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save({"a": MakesFolder()}, path := tmp_path / "model.pt")
    with pytest.raises(SetupError, match=r"model\.pt is damaged: it holds more than tensors"):
        load(path)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("read", [check_archive, load])
@pytest.mark.parametrize("fault", ["cut short", "another archive", "missing"])
def test_a_damaged_file_is_named(tmp_path, read, fault):
    path = tmp_path / "model.pt"
    if fault == "cut short":
        torch.save({"a": torch.ones(1000)}, path)
        path.write_bytes(path.read_bytes()[:3000])
    elif fault == "another archive":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("notes.txt", "")
    with pytest.raises(SetupError, match=r"model\.pt is (damaged|missing)"):
        read(path)
