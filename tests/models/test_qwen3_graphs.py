"""The steps as a GPU runs them: stock kernels, padded to a bucket, recorded once and replayed."""

import subprocess
import sys
from functools import partial

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from load_tests.qwen3_steps import agrees_when_padded, make_cases
from serve_app.models.runtime import products
from serve_app.models.runtime.graphs import CudaCapture, batch_buckets
from tests.support.qwen3_random import random_codec, random_predictor

BATCHES = [[0, 1, 2, 3], [2, 0, 3], [1], [3, 1, 0]]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def trace(step, inputs):
    """Like a CUDA graph, a trace fixes control flow and refuses to read a value on the host."""
    graph = make_fx(lambda *tensors: step(*tensors))(*inputs)
    return lambda: graph(*inputs)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def build(request, monkeypatch):
    def both(make, bucket):
        eager = bucket(make("tiny-wide", 4, request.param), None)
        monkeypatch.setattr(products, "_can_pack", lambda weight: False)
        capture = trace if request.param == "cpu" else CudaCapture()
        return eager, bucket(make("tiny-wide", 4, request.param), capture)

    return both


def test_a_recorded_predictor_equals_the_eager_one(build):
    short = partial(random_predictor, num_codes=4)  # Tracing takes a while for each code.
    eager, recorded = build(short, lambda model, capture: model.bucketed(4, capture))
    for slots in BATCHES:
        rows = len(slots)
        inputs = (
            torch.randn(rows, 96),
            torch.rand(rows, 2),
            torch.rand(rows, 4),
            torch.rand(rows) > 0.5,
        )
        inputs = torch.tensor(slots), *inputs
        assert torch.equal(recorded(*inputs), eager(*inputs))


def test_a_recorded_codec_equals_the_eager_one(build):
    eager, recorded = build(random_codec, lambda model, capture: model.bucketed(2, 4, capture))
    for slots in BATCHES:
        inputs = torch.tensor(slots), torch.randint(2048, (len(slots), 2, 16))
        torch.testing.assert_close(recorded(*inputs), eager(*inputs), atol=1e-3, rtol=0)


@pytest.mark.parametrize("is_stale", [False, True])
def test_the_benchmark_notices_a_graph_that_ignores_its_inputs(is_stale):
    def capture(step, inputs):
        return partial(step, *(tensor.clone() if is_stale else tensor for tensor in inputs))

    with torch.inference_mode():
        cases = make_cases("tiny", torch.device("cpu"), ("float32", "bfloat16"), [4])
        assert agrees_when_padded(cases, capture) != is_stale


def test_the_trace_refuses_a_host_sync():
    with pytest.raises(RuntimeError):
        trace(lambda x: x * x.sum().item(), [torch.ones(2)])


def test_buckets():
    assert [batch_buckets(size) for size in (1, 6, 8)] == [[1], [1, 2, 4, 6], [1, 2, 4, 8]]


def test_the_steps_and_their_benchmark_need_torch_alone():
    blocked = (
        "ray vllm grpc transformers tokenizers safetensors pydantic regex yaml huggingface_hub"
        " triton"
    )
    code = (
        f"import sys, runpy; sys.modules.update(dict.fromkeys({blocked.split()}));"
        "import serve_app.models.qwen3.codec_engine;"
        "runpy.run_module('load_tests.qwen3_steps', run_name='__main__')"
    )
    command = [sys.executable, "-c", code, "--shape", "tiny", "--batches", "2"]
    assert subprocess.check_output(command, text=True).count("batch   2: eager") == 3
