import os
import subprocess
import sys
from functools import partial

import pytest
import torch

from serve_app.gpu_check import engines, parts, roofline, steps
from serve_app.gpu_check.hearing import Packet, summarize
from serve_app.gpu_check.model import Model
from serve_app.gpu_check.stand_ins import TEXT
from serve_app.gpu_check.subject import Shape
from serve_app.models.base import EngineOptions, Input
from serve_app.models.runtime.graphs import BucketedStep
from tests.support.qwen3_random import backbone_parts, random_backbone

CPU, MODEL = torch.device("cpu"), Model("tiny")
COMMAND = [sys.executable, "-m", "serve_app.gpu_check"]
ONLY_TORCH = """
import sys
sys.modules.update(dict.fromkeys(
    "ray vllm grpc google transformers tokenizers safetensors pydantic regex yaml huggingface_hub"
    " click opentelemetry psutil pynvml triton".split()
))
"""


@pytest.mark.parametrize("has_checkpoint", [False, True])
def test_the_command_needs_torch_alone_and_safetensors_for_a_checkpoint(
    checkpoints, tmp_path, has_checkpoint
):
    blocks = ONLY_TORCH.replace(" safetensors", "") if has_checkpoint else ONLY_TORCH
    (tmp_path / "sitecustomize.py").write_text(blocks)  # For its workers too.
    model = checkpoints / "endless" if has_checkpoint else "tiny"
    arguments = [
        model,
        "--cpu",
        "--batches=2",
        "--seconds=1",
        "--rates",
        *"2" * (not has_checkpoint),
    ]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    report = subprocess.check_output([*COMMAND, *arguments], env=environment, text=True)
    assert report.count("batch   2:") == report.count("roofline") == 4
    assert report.count("NOT CHECKED") == 4
    if not has_checkpoint:
        assert "2 a second: " in report and "of 2, " in report and "Peak memory: lm " in report


@pytest.mark.skipif(torch.version.cuda is not None, reason="needs a torch for the CPU")
def test_with_no_gpu_it_says_so_in_one_line():
    result = subprocess.run(COMMAND, capture_output=True, text=True)
    assert result.returncode == 1 and result.stderr.endswith("or pass --cpu\n")
    assert result.stderr.count("\n") == 1


def make_part(name):
    talker, weights = MODEL.config.talker_config, backbone_parts("tiny")[1]
    if name == "talker":
        return parts.talker_part(random_backbone("tiny"), talker, weights, 4, context=20)
    if name == "predictor":
        return parts.predictor_part(talker, MODEL.sampling, MODEL.lm_weights(CPU, "auto"), 4)
    return parts.codec_part(MODEL.codec_config, MODEL.codec_weights(CPU, "auto"), "float32", 4, 1)


@pytest.mark.parametrize("name", ["talker", "predictor", "codec"])
@torch.inference_mode()
def test_it_notices_a_graph_that_ignores_its_inputs_and_a_rejected_kernel(name):
    def faithful(step, inputs):
        return partial(step, *inputs)

    def stale(step, inputs):
        return partial(step, *(tensor.clone() for tensor in inputs))

    part = make_part(name)
    assert steps.graph_difference(part, faithful) == 0
    assert not steps.graph_difference(part, stale) < 1e-2
    assert list(steps.check(part, faithful)) == [f"{part.name} does not run on its Triton kernels"]


def test_the_work_of_the_real_shape():
    talker = Model("1.7B").config.talker_config
    work = roofline.talker_work(talker, torch.bfloat16, batch=500, context=300)
    assert work.num_bytes == 2 * 1_409_286_144 + 500 * 300 * 112 * 1024


def test_what_listeners_heard():
    heard = {
        0: [Packet(0.01, 1, False), Packet(0.03, 2, False), Packet(0.9, 0, True)],
        1: [Packet(1.03, 1, False), Packet(1.25, 1, True)],  # It ran dry at 1.21.
        2: [Packet(2.02, 2, False)],  # Cut off.
    }
    assert summarize([0, 1, 2, 3], heard, 0.08) == (
        "first frame p50 20.0 ms, p95 29.0 ms; second frame p50 30.0 ms, p95 228.0 ms; "
        "of 4, 2 underran and 1 got no audio"
    )


def test_the_other_families_are_checked_with_torch_alone():
    script = f"""{ONLY_TORCH}
sys.modules.update(onnxruntime=None, soxr=None)
from serve_app.gpu_check import engines, subject
from serve_app.models.base import EngineOptions
options = dict.fromkeys(["lm", "decoder"], EngineOptions(backbone="torch", max_streams=3))
for family in ("vibevoice", "cosyvoice3", "cosyvoice2", "chatterbox"):
    assert not engines.check(subject.Shape(family + "-tiny"), options, [1])
"""
    report = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert report.count("NOT CHECKED") == report.count("ms a step") == 8


@pytest.mark.parametrize("stage", ["lm", "decoder"])
@pytest.mark.parametrize("is_faithful", [True, False])
def test_it_notices_an_engine_whose_graphs_ignore_their_inputs(monkeypatch, stage, is_faithful):
    def capture(step, inputs):
        return partial(step, *(own if is_faithful else own.clone() for own in inputs))

    def start(self, step, padding, max_batch, _):
        build(
            self,
            step,
            padding,
            max_batch,
            None if os.environ["FIRSTWORD_EAGER"] == "1" else capture,
        )

    build = BucketedStep.__init__
    monkeypatch.setattr(BucketedStep, "__init__", start)
    frames = torch.randn(4, 64, generator=torch.Generator().manual_seed(0)).numpy().tobytes()
    inputs = [Input(TEXT, frames, end=True)] * 3
    with torch.inference_mode():
        faults = engines.compare(Shape("vibevoice-tiny"), stage, EngineOptions(), inputs, 4)
    assert (not faults) == is_faithful
