"""Two plug-ins that turn stock vLLM into a paged machine for "embedding in, hidden state out".

The talker's input is never a token id, so every token of a request is just the request's slot.
No model runner is hooked, because vLLM uses different ones on the CPU and on a GPU.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from vllm.model_executor.models.qwen3 import Qwen3ForCausalLM
from vllm.v1.core.sched.scheduler import Scheduler

_TAG_BASE = 128  # Whole numbers up to here are exact in bfloat16.


class SlotTalker(Qwen3ForCausalLM):  # type: ignore[misc]
    inputs: Tensor  # [slot, position, H], written by our engine between steps.
    hidden: Tensor  # [slot, H], each request's latest output.

    def __init__(self, *, vllm_config: Any, prefix: str = "") -> None:
        super().__init__(vllm_config=vllm_config, prefix=prefix)
        num_slots, width = vllm_config.scheduler_config.max_num_seqs, self.config.hidden_size
        length = vllm_config.model_config.max_model_len
        self.register_buffer("inputs", torch.zeros(num_slots, length, width), persistent=False)
        self.register_buffer("hidden", torch.zeros(num_slots, width), persistent=False)

    def forward(
        self,
        input_ids: Tensor,
        positions: Tensor,
        intermediate_tensors: Any = None,
        inputs_embeds: Tensor | None = None,
    ) -> Tensor:
        num_slots, length, _ = self.inputs.shape
        slots = input_ids.long() % num_slots  # Warm-up and padding rows carry arbitrary ids.
        hidden = self.model(None, positions, None, self.inputs[slots, positions % length])
        # The slot rides along as two columns. Storing here would let a padding row overwrite it.
        tag = torch.stack([slots // _TAG_BASE, slots % _TAG_BASE], 1)
        return torch.cat([hidden, tag.to(hidden.dtype)], 1)

    def compute_logits(self, hidden_states: Tensor) -> Tensor:
        """Gets each request's last row. Greedy sampling of the result gives the slot again."""
        high, low = hidden_states[:, -2:].long().unbind(1)
        slots = (high * _TAG_BASE + low) % len(self.hidden)
        self.hidden[slots] = hidden_states[:, :-2]
        logits = hidden_states.new_zeros(len(slots), self.config.vocab_size)
        return logits.scatter_(1, slots[:, None], 1.0)

    def load_weights(self, weights: Iterable[tuple[str, Tensor]]) -> set[str]:
        own = (
            (name.removeprefix("talker."), tensor)
            for name, tensor in weights
            if name.startswith(("talker.model.layers.", "talker.model.norm."))
        )
        return set(super().load_weights(own)) | {"model.embed_tokens.weight", "lm_head.weight"}


class GateScheduler(Scheduler):  # type: ignore[misc]
    """Schedules only the requests in `runnable`. The others pause, and keep their KV blocks."""

    running: list[Any]
    runnable: frozenset[str] = frozenset()

    def schedule(self, *args: Any, **kwargs: Any) -> Any:
        paused = [request for request in self.running if request.request_id not in self.runnable]
        self.running = [request for request in self.running if request.request_id in self.runnable]
        try:
            return super().schedule(*args, **kwargs)
        finally:
            self.running += paused
