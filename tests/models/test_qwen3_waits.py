"""How often a step waits for its device. Meta tensors stand in for a GPU's: they cannot be read."""

import numpy as np
import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from serve_app.gpu_check.model import Model
from serve_app.gpu_check.stand_ins import TokenPerWord
from serve_app.models.base import EngineOptions, Input, StreamSpec
from serve_app.models.qwen3 import lm_engine
from serve_app.models.qwen3.codec import engine as codec_engine
from serve_app.models.runtime.backbones import build
from serve_app.models.runtime.kernels import fused
from serve_app.text.chunks import Chunk

META, MODEL = torch.device("meta"), Model("tiny")
OPTIONS = EngineOptions(max_streams=4, backbone="torch")


class Waits(TorchFunctionMode):
    """Notes each copy from the host that would block."""

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        result, name = func(*args, **(kwargs := kwargs or {})), func.__name__
        places = {t.device.type for t in tree_leaves([args, kwargs, result]) if torch.is_tensor(t)}
        is_indexing = name in ("__getitem__", "__setitem__")
        if "meta" in places and (
            ("cpu" in places and not kwargs.get("non_blocking"))
            or name in ("tensor", "new_tensor", "as_tensor")
            or (is_indexing and isinstance(args[1], list | np.ndarray))
            or (name == "__setitem__" and not isinstance(args[2], Tensor))
        ):
            self.found.append(name)
        return result

    def download(self, tensor):
        self.found.append("download")
        return torch.zeros(tensor.shape, dtype=tensor.dtype).numpy()


@pytest.fixture
def waits(monkeypatch):
    waits = Waits()
    monkeypatch.setattr(fused, "launch", lambda *_, **__: None)
    monkeypatch.setattr(build, "allowed_bytes", lambda _: 2**40)
    monkeypatch.setitem(codec_engine.MAX_BATCH_FRAMES, "meta", 8)
    for module in (lm_engine, codec_engine):
        monkeypatch.setattr(module, "download", waits.download)
    return waits


def test_the_lm_waits_once_a_step_with_prompts_frames_and_replays(waits):
    weights = MODEL.lm_weights(META, "auto")
    engine = lm_engine.LmEngine(MODEL.config, MODEL.sampling, TokenPerWord(), weights, OPTIONS)
    engine.backbone.kernels.use(is_fused=True)
    streams = []
    with waits:
        for done in (0, 0, 2):
            spec = StreamSpec("ryan", "en", num_done_frames=done, done_frames=bytes(32 * done))
            streams.append(engine.open(spec))
            streams[-1].push(Input([Chunk("One two three four five")]))
            assert len(engine.step(dict.fromkeys(streams, 1))) == len(streams)
        engine.close(streams[0])
    assert waits.found == ["download"] * 3


def test_the_decoder_waits_once_a_step(waits):
    engine = codec_engine.CodecEngine(
        MODEL.codec_config, MODEL.codec_weights(META, "auto"), OPTIONS
    )
    with waits:
        stream = engine.open(StreamSpec("ryan", "en"))
        stream.push(Input(frames=bytes(64)))
        assert engine.step({stream: 2})[stream].num_frames == 2
    assert waits.found == ["download"]


def test_the_usual_ways_to_wait_are_noticed(waits):
    x = torch.zeros(3, device=META)
    with waits:
        torch.tensor([1], device=META), torch.ones(3).to(META), x[[0, 1]]
        x[0] = 1
    assert len(waits.found) == 4
    with pytest.raises(RuntimeError):
        x.sum().item()
