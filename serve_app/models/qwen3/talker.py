"""The talker on vLLM, in this process and stepped by hand. Its GPU settings have not been run."""

import itertools
import json
import os
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from serve_app.errors import SetupError
from serve_app.models.base import EngineOptions
from serve_app.models.qwen3.config import WEIGHTS, TalkerConfig
from serve_app.models.runtime.device import memory_fraction
from serve_app.models.runtime.graphs import batch_buckets
from serve_app.models.runtime.shape import TransformerConfig
from serve_app.models.runtime.weights import Weights

MAX_POSITIONS = 1280  # Prompt and frames. The longest segment has about 200 tokens and 450 frames.
_BLOCK_POSITIONS = 128
_GIB = 2**30
_DEFAULT_SLOTS = {"cpu": 64, "cuda": 256}
_CPU_MEMORY_BYTES = 4 * _GIB
_GPU_WORKSPACE_BYTES = 2 * _GIB  # Activations and graphs.
_LAYER_TENSORS = (
    *(f"self_attn.{part}" for part in ("q_proj", "k_proj", "v_proj", "o_proj", "q_norm", "k_norm")),
    *(f"mlp.{part}_proj" for part in ("gate", "up", "down")),
    "input_layernorm",
    "post_attention_layernorm",
)


class Talker:
    """Every slot has KV blocks for its longest segment, so paused streams starve nobody."""

    def __init__(
        self, folder: Path, config: TalkerConfig, weights: Weights, options: EngineOptions
    ) -> None:
        weights.claim("talker.model.norm.weight")
        for layer, part in itertools.product(range(config.num_hidden_layers), _LAYER_TENSORS):
            weights.claim(f"talker.model.layers.{layer}.{part}.weight")
        self.num_slots = _count_slots(config, weights, options)
        self._device = weights.device
        self._engine = _start_vllm(folder, config, weights, options, self.num_slots)
        self._model = self._engine.apply_model(lambda model: model)[0]
        self._scheduler = self._engine.engine_core.engine_core.scheduler
        self._request_numbers = itertools.count()
        self._requests: dict[int, str] = {}
        self._check_engine()

    @property
    def num_free_blocks(self) -> int:
        return int(self._scheduler.kv_cache_manager.block_pool.get_num_free_blocks())

    def start(self, slot: int, prompt: Tensor) -> None:
        """The slot must be in the next `step`."""
        from vllm import SamplingParams
        from vllm.sampling_params import RequestOutputKind

        self._model.inputs[slot, : len(prompt)] = prompt
        params = SamplingParams(
            temperature=0,
            max_tokens=None,
            ignore_eos=True,
            detokenize=False,
            output_kind=RequestOutputKind.DELTA,
        )
        tokens = {"type": "token", "prompt_token_ids": [slot] * len(prompt)}
        name = str(next(self._request_numbers))
        self._requests[slot] = self._engine.add_request(name, tokens, params)

    def feed(self, slots: Tensor, positions: Tensor, inputs: Tensor) -> None:
        self._model.inputs[slots, positions] = inputs

    def step(self, slots: Sequence[int]) -> Tensor:
        """Advances each slot by one position, or through its prompt. Returns hidden [B, H]."""
        pending = set(slots)
        # Prompts that do not fit one step's token budget take a few.
        for _ in range(len(slots) + 1):
            self._scheduler.runnable = frozenset(self._requests[slot] for slot in pending)
            pending -= {output.outputs[0].token_ids[-1] for output in self._engine.step()}
            if not pending:
                hidden: Tensor = self._model.hidden[torch.tensor(slots, device=self._device)]
                return hidden
        raise RuntimeError("vLLM left requests unscheduled")

    def stop(self, slot: int) -> None:
        if request := self._requests.pop(slot, None):
            self._engine.abort_request([request], internal=True)

    def _check_engine(self) -> None:
        """Each of these would give wrong audio with no error, some only on a GPU."""
        config = self._engine.vllm_config
        graphs = config.compilation_config.cudagraph_mode
        blocks_per_slot = -(-MAX_POSITIONS // config.cache_config.block_size)
        faults = {
            # A reused slot has the same token ids as its last request.
            "prefix caching is on": config.cache_config.enable_prefix_caching,
            # The next input does not exist until this step's frame has been sampled.
            "async scheduling is on": config.scheduler_config.async_scheduling,
            # They would start after our gather, and read its result from a stale address.
            "piecewise CUDA graphs are on": graphs and graphs.has_piecewise_cudagraphs(),
            "the KV cache is too small": self.num_free_blocks < self.num_slots * blocks_per_slot,
        }
        if fault := next((fault for fault, is_found in faults.items() if is_found), None):
            raise SetupError(f"vLLM cannot run the talker: {fault}")


def _kv_bytes_per_position(config: TalkerConfig, dtype: torch.dtype) -> int:
    width = 2 * config.num_key_value_heads * config.head_dim
    return config.num_hidden_layers * width * dtype.itemsize


def _count_slots(config: TalkerConfig, weights: Weights, options: EngineOptions) -> int:
    input_bytes = config.hidden_size * weights.dtype.itemsize
    slot_bytes = MAX_POSITIONS * (_kv_bytes_per_position(config, weights.dtype) + input_bytes)
    if weights.device.type == "cpu":
        return options.max_streams or min(_DEFAULT_SLOTS["cpu"], _CPU_MEMORY_BYTES // slot_bytes)
    share = torch.cuda.get_device_properties(weights.device).total_memory * memory_fraction(options)
    fitting = max(0, int(share - weights.num_bytes - _GPU_WORKSPACE_BYTES) // slot_bytes)
    if fitting < (options.max_streams or 1):
        raise SetupError(
            f"lm.gpu_share gives {share / _GIB:.1f} GiB: room for the model and {fitting} streams"
        )
    return options.max_streams or min(_DEFAULT_SLOTS["cuda"], fitting)


def _start_vllm(
    folder: Path, config: TalkerConfig, weights: Weights, options: EngineOptions, num_slots: int
) -> Any:
    # The input buffer must be in our process.
    os.environ.update(VLLM_ENABLE_V1_MULTIPROCESSING="0", VLLM_NO_USAGE_STATS="1")
    # The engine has no peers, so its sockets stay on loopback.
    os.environ.update(VLLM_HOST_IP="127.0.0.1", GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo")
    os.environ.setdefault("VLLM_LOGGING_LEVEL", "ERROR")
    os.environ.setdefault("VLLM_CPU_OMP_THREADS_BIND", "nobind")
    from vllm import EngineArgs, LLMEngine, ModelRegistry
    from vllm.platforms import current_platform

    from serve_app.models.qwen3.vllm_model import GateScheduler, SlotTalker

    on_cpu = weights.device.type == "cpu"
    if current_platform.is_cpu() != on_cpu:
        raise SetupError(f"the installed vLLM cannot run on this replica's {weights.device.type}")
    ModelRegistry.register_model(SlotTalker.__name__, SlotTalker)
    graphs = {
        "cudagraph_mode": "FULL_DECODE_ONLY",
        "cudagraph_capture_sizes": batch_buckets(num_slots),
    }
    num_positions = num_slots * MAX_POSITIONS + 2 * _BLOCK_POSITIONS  # vLLM keeps a block back.
    with tempfile.TemporaryDirectory(prefix="firstword-talker-") as view:
        Path(view, WEIGHTS).symlink_to((folder / WEIGHTS).resolve())
        Path(view, "config.json").write_text(json.dumps(_plain_config(config, num_slots)))
        arguments = EngineArgs(
            model=view,
            dtype=str(weights.dtype).removeprefix("torch."),
            skip_tokenizer_init=True,
            distributed_executor_backend="uni",
            scheduler_cls=GateScheduler,
            enable_prefix_caching=False,
            async_scheduling=False,
            max_model_len=MAX_POSITIONS,
            max_num_seqs=num_slots,
            max_num_batched_tokens=MAX_POSITIONS + num_slots,
            # Stated, not profiled: a decoder starting on the same GPU would spoil the profile.
            kv_cache_memory_bytes=num_positions * _kv_bytes_per_position(config, weights.dtype),
            gpu_memory_utilization=0.01 if on_cpu else memory_fraction(options),
            disable_log_stats=True,
            use_tqdm_on_load=False,
            **({"enforce_eager": True} if on_cpu else {"compilation_config": graphs}),
        )
        return LLMEngine.from_engine_args(arguments)


def _plain_config(config: TalkerConfig, num_slots: int) -> dict[str, Any]:
    """The talker as an ordinary Qwen3: its three rotary axes always carry the same position."""
    shape = {field.name: asdict(config)[field.name] for field in fields(TransformerConfig)}
    return shape | {
        "model_type": "qwen3",
        "architectures": ["SlotTalker"],
        "vocab_size": max(num_slots, 256),
        "max_position_embeddings": MAX_POSITIONS,
        "tie_word_embeddings": False,
    }
