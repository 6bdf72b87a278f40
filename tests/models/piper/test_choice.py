"""Which path serves, and what the operator is told."""

import os
from dataclasses import replace

import pytest

from serve_app.errors import SetupError
from serve_app.models.piper import family
from serve_app.models.piper.native import library, packing
from serve_app.models.piper.native.library import ONNX_RUNTIME, VARIABLE
from tests.support.engines import snr_db
from tests.support.piper import SPEC, TEXT, WHOLE, load, piper_tts, speak


@pytest.fixture(autouse=True)
def no_choice_made(monkeypatch):
    monkeypatch.setenv(VARIABLE, "")


@pytest.fixture
def kernels(need):
    need(os.environ.get("CC") or "cc")
    return library.available()[0]


def test_without_kernels_the_launcher_says_so_once_and_its_replicas_do_not(
    x_low_voice, monkeypatch, tmp_path, caplog
):
    monkeypatch.setattr(library, "FOLDER", tmp_path)
    for _ in range(2):  # As for two models.
        family.check(x_low_voice)
        family.check_installed()
    engines = load(x_low_voice, os.environ[VARIABLE])
    assert [engine.runs_on for engine in engines] == [ONNX_RUNTIME] * 2
    (said,) = caplog.messages
    assert "ONNX Runtime" in said and "C compiler" in said


def test_a_stage_that_the_kernels_do_not_fit_runs_on_onnx_runtime(narrow_voice, kernels, caplog):
    family.check(narrow_voice)
    engines = load(narrow_voice)
    assert [engine.runs_on for engine in engines] == [ONNX_RUNTIME, kernels]
    (said,) = caplog.messages
    assert said.startswith("duo runs on ONNX Runtime")
    samples = speak(engines, WHOLE, replace(SPEC, voice="bea"), 30, 17)
    assert snr_db(samples, piper_tts(narrow_voice, TEXT, speaker_id=1)) > 45


def test_kernels_that_give_other_results_than_the_graph_are_not_used(
    x_low_voice, kernels, monkeypatch, caplog
):
    quantize = packing.quantize
    monkeypatch.setattr(packing, "quantize", lambda kernel: quantize(1.1 * kernel))
    assert [engine.runs_on for engine in load(x_low_voice)] == [ONNX_RUNTIME] * 2
    assert "do not give the same results" in caplog.text


def test_a_choice_that_this_machine_lacks_is_refused_with_the_ones_it_has(kernels, monkeypatch):
    monkeypatch.setenv(VARIABLE, "sse2")
    with pytest.raises(SetupError, match=f"'sse2'.* auto, {kernels}, .*onnxruntime"):
        family.check_installed()


def test_kernels_built_from_other_source_are_not_loaded(kernels, monkeypatch):
    monkeypatch.setattr(library.build, "fingerprint", lambda: "after a pull")
    with pytest.raises(library.NoKernels, match="out of date"):
        library.available()
