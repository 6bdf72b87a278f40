"""Walks vLLM's start-up as far as it goes with no GPU, in the GPU image's own packages.

python -m tests.rehearsal.mocked_card CARD
Nothing runs on a device: the driver is an empty library, and the card is a few answers.
"""

import ctypes
import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import torch

from serve_app.gpu_check.model import Model
from serve_app.gpu_check.random_weights import lm_tensors
from serve_app.gpu_check.shapes import model_config
from serve_app.models.base import EngineOptions
from serve_app.models.qwen3.lm_engine import MAX_POSITIONS, TALKER
from serve_app.models.runtime.backbones import on_vllm
from serve_app.models.runtime.backbones.build import plan_backbone
from serve_app.models.runtime.weights import Weights

# Capability and GiB; then the dtype and the attention that we expect.
CARDS = {
    "T4": ((7, 5), 15, "float32", "TRITON_ATTN"),
    "L4": ((8, 9), 22, "bfloat16", "TRITON_ATTN"),
    "H100": ((9, 0), 79, "bfloat16", "FLASH_ATTN"),
    "B200": ((10, 0), 179, "bfloat16", "TRITON_ATTN"),
}
DRIVER_CALLS = ("cuGetProcAddress_v2", "cuPointerGetAttribute", "cuTensorMapEncodeTiled")
# What the worker imports, some of it only once it has a device.
WORKER_MODULES = (
    "vllm.v1.worker.gpu_worker",
    "vllm.v1.worker.gpu.model_runner",
    "vllm.model_executor.warmup.kernel_warmup",
    "vllm.model_executor.warmup.minimax_m3_msa_warmup",
    "vllm.model_executor.kernels.linear.cute_dsl.ll_bf16",
    "vllm.compilation.backends",
)


def load_empty_driver(folder):
    source = "".join(f"int {name}(void) {{ return 1; }}" for name in DRIVER_CALLS)
    command = ["gcc", "-shared", "-xc", "-", "-Wl,-soname,libcuda.so.1", "-o", folder / "driver"]
    subprocess.run(command, input=source, text=True, check=True)
    ctypes.CDLL(str(folder / "driver"))


def mock_card(name, capability, gib):
    card = SimpleNamespace(
        name=name, major=capability[0], minor=capability[1], total_memory=gib * 2**30,
        multi_processor_count=40,
    )  # fmt: skip
    answers = {"get_device_capability": capability, "get_device_properties": card}
    answers |= {"get_device_name": name, "current_device": 0, "device_count": 1}
    for call, answer in answers.items():
        setattr(torch.cuda, call, lambda *_, answer=answer: answer)
    from triton.backends.nvidia.driver import CudaDriver

    CudaDriver.is_active = staticmethod(lambda: True)
    # vLLM finds its platform through NVML. Without that library it asks torch about the card.
    platforms = importlib.import_module("vllm.platforms")
    platforms.builtin_platform_plugins["cuda"] = lambda: "vllm.platforms.cuda.CudaPlatform"
    platforms._current_platform = None


def watch_the_outside():
    seen = []

    def note(event, arguments):
        # Python's `platform` module runs these two, and does without them.
        if event == "subprocess.Popen" and arguments[1][0] not in ("uname", "file"):
            seen.append(f"ran {arguments[1]}")
        elif event in ("socket.connect", "socket.getaddrinfo"):
            seen.append(f"reached {arguments}")

    sys.addaudithook(note)
    return seen


def shapes_only(graph, inputs):
    """A compiler whose result runs nothing, since vLLM's attention needs the device."""
    results = [node.meta["example_value"] for node in graph.graph.output_node().args[0]]
    return lambda *_: [torch.empty(r.shape, dtype=r.dtype, device="meta") for r in results]


def trace_model(config, scratch):
    """Loads the weights' shapes into the card's own layers, and traces what a graph would hold."""
    from vllm import distributed
    from vllm.forward_context import set_forward_context
    from vllm.model_executor.model_loader import get_model_loader
    from vllm.utils.torch_utils import set_default_torch_dtype

    distributed.init_distributed_environment(1, 0, f"file://{scratch}/group", 0, backend="gloo")
    distributed.ensure_model_parallel_initialized(1, 1, backend="gloo")
    loader = get_model_loader(config.load_config)
    with set_default_torch_dtype(config.model_config.dtype), torch.device("meta"):
        model = loader.create_model(config, config.model_config)
    loader.load_weights(model, config.model_config)
    model.model.do_not_compile = True  # vLLM's own compiler needs the device.
    torch.cuda.is_available = torch.accelerator.is_available = lambda: False  # So would the trace.
    ids = torch.zeros(24, dtype=torch.int32, device="meta")
    with set_forward_context(None, config), torch.no_grad():
        hidden = torch.compile(model.forward, fullgraph=True, backend=shapes_only)(ids, ids.long())
        assert model.compute_logits(hidden).shape == (24, model.config.vocab_size)


def walk(name, scratch):
    capability, gib, dtype, attention = CARDS[name]
    load_empty_driver(scratch)
    outside = watch_the_outside()
    mock_card(name, capability, gib)

    shape = "1.7B" if gib > 20 else "0.6B"
    sizes = lm_tensors(model_config(shape)["talker_config"])
    tensors = {n: torch.empty(s, dtype=torch.bfloat16, device="meta") for n, s in sizes.items()}
    weights = Weights(tensors, torch.device("cuda"), "auto", "random weights")
    assert weights.dtype_name == dtype
    talker, options = Model(shape).config.talker_config, EngineOptions(gpu_share=0.7)
    spec = plan_backbone(talker, TALKER, MAX_POSITIONS, weights, options)
    config = on_vllm.engine_arguments(spec, weights).create_engine_config()

    from vllm.config import set_current_vllm_config
    from vllm.platforms import current_platform
    from vllm.utils.deep_gemm import is_deep_gemm_supported
    from vllm.v1.attention.selector import get_attn_backend
    from vllm.v1.sample.ops.topk_topp_sampler import flashinfer_sampler_supported

    assert current_platform.is_cuda() and config.use_v2_model_runner
    current_platform.check_if_supports_dtype(weights.dtype)
    with set_current_vllm_config(config):
        for module in WORKER_MODULES:
            importlib.import_module(module)
        backend = get_attn_backend(talker.head_dim, weights.dtype, "auto")
        support = backend.get_builder_cls().get_cudagraph_support(config, None)
    assert backend.get_name() == attention
    graphs = config.compilation_config
    mode = graphs.resolve_cudagraph_mode_and_sizes(support, attention, use_v2_model_runner=True)
    assert mode.name == "FULL" and not graphs.splitting_ops
    assert graphs.max_cudagraph_capture_size == spec.max_step_positions > MAX_POSITIONS
    on_vllm.check_config(config, weights.device)
    assert not (flashinfer_sampler_supported() or is_deep_gemm_supported())
    assert not config.kernel_config.enable_flashinfer_autotune
    with set_current_vllm_config(config):
        trace_model(config, scratch)
    assert not outside, outside
    assert {path.name for path in (scratch / ".cache").iterdir()} == {"huggingface"}
    print(
        f"{name}, mocked: {shape} in {dtype}, {attention}, {mode.name} graphs of up to "
        f"{spec.max_step_positions} tokens, a KV cache of {spec.num_cached_positions} positions, "
        f"compile key {config.compute_hash()}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(HOME=home, PATH="/usr/bin:/bin", CUDA_HOME=home)
        walk(sys.argv[1], Path(home))
