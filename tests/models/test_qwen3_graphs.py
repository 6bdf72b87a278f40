"""The steps as a GPU runs them: stock kernels, padded to a bucket, recorded once and replayed."""

from functools import partial

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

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
def device(request):
    return request.param


@pytest.fixture
def build(device, monkeypatch):
    def both(make, bucket):
        eager = bucket(make("tiny-wide", 4, device), None)
        monkeypatch.setattr(products, "_can_pack", lambda weight: False)
        capture = trace if device == "cpu" else CudaCapture()
        return eager, bucket(make("tiny-wide", 4, device), capture)

    return both


def test_a_recorded_predictor_equals_the_eager_one(build, device):
    def started(model, capture):
        step = model.bucketed(4, capture)
        for slot in range(4):
            model.start(slot, seed=slot, temperature=slot / 3)
        return step

    short = partial(random_predictor, num_codes=4)  # Tracing takes a while for each code.
    eager, recorded = build(short, started)
    for slots in BATCHES:
        rows = torch.tensor([[slot, slot % 2] for slot in slots], device=device)
        inputs = rows, torch.randn(len(slots), 96, device=device)
        assert torch.equal(recorded(*inputs), eager(*inputs))


def test_a_recorded_codec_equals_the_eager_one(build, device):
    eager, recorded = build(random_codec, lambda model, capture: model.bucketed(2, 4, capture))
    for slots in BATCHES:
        inputs = torch.tensor(slots), torch.randint(2048, (len(slots), 2, 16))
        inputs = [tensor.to(device) for tensor in inputs]
        torch.testing.assert_close(recorded(*inputs), eager(*inputs), atol=1e-3, rtol=0)


def test_the_trace_refuses_a_host_sync():
    with pytest.raises(RuntimeError):
        trace(lambda x: x * x.sum().item(), [torch.ones(2)])


def test_buckets():
    assert [batch_buckets(size) for size in (1, 6, 8)] == [[1], [1, 2, 4, 6], [1, 2, 4, 8]]
    assert batch_buckets(100)[4:] == [16, 24, 32, 48, 64, 96, 100]
