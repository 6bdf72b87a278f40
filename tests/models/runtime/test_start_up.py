"""What a GPU replica decides, or says, before it computes anything. The card is mocked."""

import os
from types import SimpleNamespace

import pytest
import torch

from serve_app.errors import SetupError
from serve_app.gpu_check.model import Model
from serve_app.gpu_check.random_weights import lm_tensors
from serve_app.gpu_check.shapes import model_config
from serve_app.models.base import EngineOptions
from serve_app.models.runtime import caches, device
from serve_app.models.runtime.backbones import on_vllm
from serve_app.models.runtime.backbones.build import plan_backbone
from serve_app.models.runtime.backbones.paging import Pager
from serve_app.models.runtime.weights import Weights

CUDA = torch.device("cuda")


@pytest.fixture
def card(monkeypatch):
    card = SimpleNamespace(capability=(9, 0), total_memory=79 * 2**30)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: card.capability)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    return card


@pytest.fixture
def fresh_caches(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {"HF_HOME": str(tmp_path / "models")})
    monkeypatch.setattr(on_vllm, "use_compile_caches", caches.use_compile_caches.__wrapped__)
    return caches.use_compile_caches.__wrapped__


def weights(dtype="auto"):
    sizes = lm_tensors(model_config("1.7B")["talker_config"])
    tensors = {n: torch.empty(s, dtype=torch.bfloat16, device="meta") for n, s in sizes.items()}
    return Weights(tensors, CUDA, dtype, "shapes")


def plan(**options):
    talker = Model("1.7B").config.talker_config
    return plan_backbone(talker, "", 1280, weights(), EngineOptions(**{"gpu_share": 0.7} | options))


def test_auto_is_float32_on_a_card_with_no_bfloat16(card):
    assert weights().dtype == torch.bfloat16
    card.capability = (7, 5)
    assert weights().dtype == torch.float32
    with pytest.raises(SetupError, match="no bfloat16"):
        weights("bfloat16")


def test_500_streams_fit_17_gib_and_the_default_share_of_an_h100(card):
    for spec in (plan(), plan(kv_cache_mib=17 * 1024)):
        assert spec.num_slots >= 500
        assert Pager(spec.num_cached_positions // 16, 16, None).num_fitting >= 500


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gpu_share": 0.05}, "lm.gpu_share gives 3.6 GiB.*needs 5.7"),
        ({"kv_cache_mib": 100}, "lm.kv_cache_mib must be at least 140"),
        ({"kv_cache_mib": 60 * 1024}, "lm.gpu_share gives 49.8 GiB.*needs 67.6"),
    ],
)
def test_too_little_memory_names_the_setting(card, options, message):
    with pytest.raises(SetupError, match=message):
        plan(**options)


@pytest.mark.parametrize(
    ("built_for", "driver", "message"),
    [
        ("13.0", (12, 4), "too old: it runs CUDA 12.4.*driver 580 or later"),
        ("13.0", None, "libcuda.so.1 was not found"),
        ("13.0", (13, 0), "CUDA_VISIBLE_DEVICES"),
        (None, (13, 0), "this torch cannot use it"),
    ],
)
def test_a_gpu_that_cannot_be_used_gets_its_cause(monkeypatch, built_for, driver, message):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", built_for)
    monkeypatch.setattr(device, "_driver_cuda_version", lambda: driver)
    with pytest.raises(SetupError, match=message):
        device.claim_device(EngineOptions(torch.get_num_threads(), gpu_share=1))


@pytest.mark.parametrize(("named", "message"), [("", "install gcc"), ("/no/cc", "CC names /no/cc")])
def test_no_c_compiler_stops_vllm_before_it_starts(card, monkeypatch, named, message):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("CC", named)
    with pytest.raises(SetupError, match=f"needs a C compiler.*{message}"):
        on_vllm.VllmBackbone(plan(), weights())


def test_compiled_kernels_are_kept_beside_the_models(fresh_caches, tmp_path):
    os.environ["TRITON_CACHE_DIR"] = "/mine"
    root = fresh_caches()
    assert root.parent == tmp_path / "models"
    assert os.environ["VLLM_CACHE_ROOT"] == str(root / "vllm")
    assert os.environ["TRITON_CACHE_DIR"] == "/mine"


def test_a_model_cache_that_cannot_be_written_only_costs_time(fresh_caches, tmp_path, caplog):
    (tmp_path / "models").touch()
    fresh_caches().rmdir()
    assert "compiled anew at every start" in caplog.text


def test_vllm_is_given_the_same_folder_at_every_start(card, fresh_caches):
    first, again, other = (on_vllm._config_folder(plan(max_streams=n)) for n in (500, 500, 600))
    assert first == again != other
    assert (first / "config.json").is_file()


@pytest.mark.parametrize("mode", ["FULL", "FULL_DECODE_ONLY", "FULL_AND_PIECEWISE"])
def test_a_fall_back_from_full_graphs_is_never_silent(mode, caplog):
    graphs = SimpleNamespace(name=mode, has_piecewise_cudagraphs=lambda: "PIECEWISE" in mode)
    config = SimpleNamespace(
        compilation_config=SimpleNamespace(cudagraph_mode=graphs),
        cache_config=SimpleNamespace(enable_prefix_caching=False),
        scheduler_config=SimpleNamespace(async_scheduling=False),
    )
    if "PIECEWISE" in mode:
        with pytest.raises(SetupError, match="piecewise"):
            on_vllm.check_config(config, CUDA)
    else:
        on_vllm.check_config(config, CUDA)
        assert ("not FULL" in caplog.text) == (mode != "FULL")
