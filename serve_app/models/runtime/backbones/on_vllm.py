"""The backbone on stock vLLM, in this process and stepped by hand. It has not run on a GPU."""

import hashlib
import importlib.util
import itertools
import json
import logging
import os
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.errors import SetupError
from serve_app.files import replace_file
from serve_app.models.runtime.backbones.base import Backbone, BackboneSpec, Ints
from serve_app.models.runtime.backbones.stacks import position_table
from serve_app.models.runtime.caches import use_compile_caches
from serve_app.models.runtime.device import check_compiler, upload
from serve_app.models.runtime.graphs import batch_buckets
from serve_app.models.runtime.shape import TransformerConfig
from serve_app.models.runtime.weights import Weights

logger = logging.getLogger("firstword")
_SPARE_POSITIONS = 2  # vLLM ends a request by itself as it nears its length limit.
_LARGEST_BLOCK = 128
_QWEN_WEIGHTS = (
    *(f"self_attn.{part}_proj.weight" for part in "qkvo"),
    *(f"mlp.{part}_proj.weight" for part in ("gate", "up", "down")),
    "input_layernorm.weight",
    "post_attention_layernorm.weight",
)
_GPT2_PARTS = ("ln_1", "attn.c_attn", "attn.c_proj", "ln_2", "mlp.c_fc", "mlp.c_proj")
_LAYER_TENSORS = {
    "qwen3": (*_QWEN_WEIGHTS, *(f"self_attn.{part}_norm.weight" for part in "qk")),
    "qwen2": (*_QWEN_WEIGHTS, *(f"self_attn.{part}_proj.bias" for part in "qkv")),
    "gpt2": tuple(f"{part}.{kind}" for part in _GPT2_PARTS for kind in ("weight", "bias")),
}
_ENVIRONMENT = {
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",  # The input buffer must be in our process.
    "VLLM_NO_USAGE_STATS": "1",
    # The engine has no peers, so its sockets stay on loopback.
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    # These compile with nvcc, which the wheels do not put on the path. We use neither.
    "VLLM_USE_FLASHINFER_SAMPLER": "0",
    "VLLM_USE_DEEP_GEMM": "0",
    "HUMMING_DISABLE_PARALLEL_BUILD": "1",  # Or merely importing it starts two C++ builds.
}


class VllmBackbone(Backbone):
    name = "vllm"

    def __init__(self, spec: BackboneSpec, weights: Weights) -> None:
        super().__init__(spec)
        assert spec.has_final_norm
        self._device = weights.device
        arguments = engine_arguments(spec, weights)
        from vllm import LLMEngine, SamplingParams
        from vllm.sampling_params import RequestOutputKind

        self._engine = LLMEngine.from_engine_args(arguments)
        self._model = self._engine.apply_model(lambda model: model)[0]
        self._scheduler = self._engine.engine_core.engine_core.scheduler
        self._params = SamplingParams(
            temperature=0,
            max_tokens=None,
            ignore_eos=True,
            detokenize=False,
            output_kind=RequestOutputKind.FINAL_ONLY,  # Its tokens tell us nothing.
        )
        self._request_numbers = itertools.count()
        self._requests: dict[int, str] = {}
        self.num_blocks = self.num_free_blocks
        self.block_positions = self._engine.vllm_config.cache_config.block_size
        check_config(self._engine.vllm_config, self._device)

    @property
    def num_free_blocks(self) -> int:
        return int(self._scheduler.kv_cache_manager.block_pool.get_num_free_blocks())

    def _step(self, slots: Ints, starts: Ints, counts: Ints, inputs: Tensor) -> Tensor:
        shifts = counts.cumsum() - counts - starts
        rows, own_shifts = upload(np.array([slots, shifts]), self._device).unbind()
        self._model.inputs[: len(inputs)] = inputs
        self._model.shifts[rows] = own_shifts
        for row in np.flatnonzero(starts == 0):
            slot, name = int(slots[row]), str(next(self._request_numbers))
            tokens = {"type": "token", "prompt_token_ids": [slot] * counts[row]}
            self._requests[slot] = self._engine.add_request(name, tokens, self._params)
        if len(inputs) > len(slots):  # Most steps have one position for each.
            for row in np.flatnonzero((starts > 0) & (counts > 1)):
                slot = int(slots[row])
                self._scheduler.extend(self._requests[slot], [slot] * counts[row])
        self._scheduler.runnable = {self._requests[slot] for slot in slots.tolist()}
        self._scheduler.num_scheduled = 0
        self._engine.step()
        if self._scheduler.num_scheduled != len(inputs):
            raise RuntimeError("vLLM did not take the whole step")
        hidden: Tensor = self._model.hidden[rows]
        return hidden

    def _release(self, slot: int) -> None:
        if request := self._requests.pop(slot, None):
            self._engine.abort_request([request], internal=True)


def engine_arguments(spec: BackboneSpec, weights: Weights) -> Any:
    """Also readies this process for vLLM, which must not have been imported."""
    on_cpu = weights.device.type == "cpu"
    if importlib.util.find_spec("vllm") is None:
        raise SetupError("vLLM is not installed: add the [gpu] extra, or set lm.backbone=torch")
    if not on_cpu:
        check_compiler()
    folder = _config_folder(spec)
    os.environ.update(_ENVIRONMENT)
    os.environ.setdefault("VLLM_LOGGING_LEVEL", "ERROR")
    os.environ.setdefault("VLLM_CPU_OMP_THREADS_BIND", "nobind")
    from vllm import EngineArgs
    from vllm.platforms import current_platform

    if current_platform.is_cpu() != on_cpu:
        raise SetupError(f"the installed vLLM cannot run on this replica's {weights.device.type}")
    from serve_app.models.runtime.backbones.vllm_plugins import LOAD_FORMAT, GateScheduler

    tensors = _claim_tensors(spec, weights)
    # vLLM keeps a block back, and wants room for its longest request.
    num_positions = spec.num_cached_positions + 2 * _LARGEST_BLOCK
    position_bytes = spec.config.kv_values_per_position * weights.dtype.itemsize
    return EngineArgs(
        model=str(folder),
        load_format=LOAD_FORMAT,
        model_loader_extra_config={"tensors": lambda: tensors},
        dtype=weights.dtype_name,
        skip_tokenizer_init=True,
        distributed_executor_backend="uni",
        scheduler_cls=GateScheduler,
        enable_prefix_caching=False,
        async_scheduling=False,
        max_model_len=spec.max_positions + _SPARE_POSITIONS,
        max_num_seqs=spec.num_slots,
        max_num_batched_tokens=max(spec.max_step_positions, spec.num_slots),
        # Stated, not profiled: a decoder starting on the same GPU would spoil the profile.
        kv_cache_memory_bytes=num_positions * position_bytes,
        gpu_memory_utilization=0.01,  # With the size stated, it only has to be free.
        disable_log_stats=True,
        **({"enforce_eager": True} if on_cpu else _gpu_arguments(spec, weights)),
    )


def check_config(config: Any, device: torch.device) -> None:
    """vLLM changes its settings as it starts, with at most a line in its log."""
    graphs = config.compilation_config.cudagraph_mode
    faults = {  # Each would give wrong audio with no error, some only on a GPU.
        # A reused slot has the same token ids as its last request.
        "prefix caching is on": config.cache_config.enable_prefix_caching,
        # The next input does not exist until this step's frame has been sampled.
        "async scheduling is on": config.scheduler_config.async_scheduling,
        # They would start after our gather, and read its result from a stale address.
        "piecewise CUDA graphs are on": graphs and graphs.has_piecewise_cudagraphs(),
    }
    if fault := next((fault for fault, is_found in faults.items() if is_found), None):
        raise SetupError(f"vLLM cannot run this model: {fault}")
    if device.type == "cuda" and graphs.name != "FULL":
        logger.warning("first audio will be slow: vLLM's CUDA graphs are %s, not FULL", graphs.name)


def _gpu_arguments(spec: BackboneSpec, weights: Weights) -> dict[str, Any]:
    # Only these two can be captured with a prompt in the batch, and neither needs nvcc.
    major, _ = torch.cuda.get_device_capability(weights.device)
    has_flash_3 = major == 9 and weights.dtype == torch.bfloat16
    return {
        "attention_backend": "FLASH_ATTN" if has_flash_3 else "TRITON_ATTN",
        "compilation_config": {
            "cudagraph_mode": "FULL",
            "splitting_ops": [],
            "cudagraph_capture_sizes": batch_buckets(spec.max_step_positions),  # They count tokens.
        },
        "kernel_config": {"enable_flashinfer_autotune": False},  # It would compile or download.
    }


def _claim_tensors(spec: BackboneSpec, weights: Weights) -> list[tuple[str, Tensor]]:
    layers = range(spec.config.num_hidden_layers)
    parts = [f"{layer}.{part}" for layer in layers for part in _LAYER_TENSORS[spec.architecture]]
    if spec.architecture != "gpt2":
        names = ["norm.weight", *(f"layers.{part}" for part in parts)]
        return [(f"model.{name}", weights.claim(f"{spec.prefix}.{name}")) for name in names]
    names = ["ln_f.weight", "ln_f.bias", *(f"h.{part}" for part in parts)]
    table = F.pad(position_table(spec, weights), (0, 0, 0, _SPARE_POSITIONS))
    return [("wpe.weight", table), *((n, weights.claim(f"{spec.prefix}.{n}")) for n in names)]


def _config_folder(spec: BackboneSpec) -> Path:
    """Named after what it holds, since its path is part of the key of vLLM's compile cache."""
    config, max_positions = spec.config, spec.max_positions + _SPARE_POSITIONS
    if spec.architecture == "gpt2":
        shape = {
            "n_embd": config.hidden_size,
            "n_inner": config.intermediate_size,
            "n_layer": config.num_hidden_layers,
            "n_head": config.num_attention_heads,
            "n_positions": max_positions,
            "layer_norm_epsilon": config.rms_norm_eps,
            "bos_token_id": None,
            "eos_token_id": None,
        }
    else:
        shape = {field.name: getattr(config, field.name) for field in fields(TransformerConfig)}
        shape["max_position_embeddings"] = max_positions
    rest = {
        "model_type": spec.architecture,
        "architectures": [f"{spec.architecture.capitalize()}SlotModel"],
        "vocab_size": max(spec.num_slots, 256),
        "tie_word_embeddings": False,
    }
    content = json.dumps(shape | rest)
    folder = use_compile_caches() / "backbones" / hashlib.sha256(content.encode()).hexdigest()[:16]
    replace_file(folder / "config.json", content, makes_folders=True)
    return folder
