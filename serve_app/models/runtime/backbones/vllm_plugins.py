"""Three plug-ins that make stock vLLM a backbone. Importing this registers them.

An input is never a token id, so every token of a request is just the request's slot.
No model runner is hooked, because vLLM uses different ones on the CPU and on a GPU.
"""

from collections.abc import Container
from typing import Any

import torch
from torch import Tensor
from vllm import ModelRegistry
from vllm.model_executor.model_loader import BaseModelLoader, register_model_loader
from vllm.model_executor.models.gpt2 import GPT2LMHeadModel
from vllm.model_executor.models.qwen2 import Qwen2ForCausalLM
from vllm.model_executor.models.qwen3 import Qwen3ForCausalLM
from vllm.v1.core.sched.scheduler import Scheduler
from vllm.v1.request import StreamingUpdate

LOAD_FORMAT = "firstword"
_TAG_BASE = 128  # Whole numbers up to here are exact in bfloat16.


class SlotModel(torch.nn.Module):
    """Goes before one of vLLM's models, among a class's bases."""

    config: Any
    inputs: Tensor  # [T, H], this step's.
    shifts: Tensor  # [slot], from a position to its row of `inputs`.
    hidden: Tensor  # [slot, H], each request's latest output.

    def __init__(self, *, vllm_config: Any, prefix: str = "") -> None:
        super().__init__(vllm_config=vllm_config, prefix=prefix)
        limits, width = vllm_config.scheduler_config, self.config.hidden_size
        buffers = {
            "inputs": torch.zeros(limits.max_num_batched_tokens, width),
            "shifts": torch.zeros(limits.max_num_seqs, dtype=torch.long),
            "hidden": torch.zeros(limits.max_num_seqs, width),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)

    def forward(
        self,
        input_ids: Tensor,
        positions: Tensor,
        intermediate_tensors: Any = None,
        inputs_embeds: Tensor | None = None,
    ) -> Tensor:
        slots = input_ids.long() % len(self.shifts)  # Warm-up and padding rows carry arbitrary ids.
        rows = (self.shifts[slots] + positions) % len(self.inputs)
        hidden = super().forward(None, positions, None, self.inputs[rows])
        # The slot rides along as two columns. Storing here would let a padding row overwrite it.
        tag = torch.stack([slots // _TAG_BASE, slots % _TAG_BASE], 1)
        return torch.cat([hidden, tag.to(hidden.dtype)], 1)

    def compute_logits(self, hidden_states: Tensor) -> Tensor:
        """Gets each request's last row. Greedy sampling of the result gives the slot again."""
        high, low = hidden_states[:, -2:].long().unbind(1)
        slots = low.add(high, alpha=_TAG_BASE) % len(self.hidden)
        self.hidden[slots] = hidden_states[:, :-2]
        logits = hidden_states.new_zeros(len(slots), self.config.vocab_size)
        return logits.scatter_(1, slots[:, None], 1.0)


class Qwen3SlotModel(SlotModel, Qwen3ForCausalLM):  # type: ignore[misc]
    pass


class Qwen2SlotModel(SlotModel, Qwen2ForCausalLM):  # type: ignore[misc]
    pass


class Gpt2SlotModel(SlotModel, GPT2LMHeadModel):  # type: ignore[misc]
    """vLLM adds the position table to the inputs."""


class GivenTensors(BaseModelLoader):  # type: ignore[misc]
    """Takes the weights from the family, which knows their names and has checked them."""

    def download_model(self, model_config: Any) -> None:
        """There is nothing to fetch."""

    def load_weights(self, model: Any, model_config: Any) -> None:
        model.load_weights(self.load_config.model_loader_extra_config["tensors"]())


class GateScheduler(Scheduler):  # type: ignore[misc]
    """Schedules only the requests in `runnable`. The others pause, and keep their KV blocks."""

    running: list[Any]
    runnable: Container[str] = ()
    num_scheduled = 0  # Tokens, in the last step.

    def extend(self, request_id: str, tokens: list[int]) -> None:
        """A running request's next step takes these, in place of the one that it sampled.

        It is vLLM's own path for streamed input, so each model runner knows it. Blocks are kept.
        """
        request = self.requests[request_id]
        update = StreamingUpdate(
            None, tokens, request.max_tokens, request.arrival_time, request.sampling_params
        )
        self.running.remove(request)
        self._update_request_as_session(request, update)
        self._enqueue_waiting_request(request)

    def schedule(self, *args: Any, **kwargs: Any) -> Any:
        paused = [request for request in self.running if request.request_id not in self.runnable]
        self.running = [request for request in self.running if request.request_id in self.runnable]
        try:
            step = super().schedule(*args, **kwargs)
        finally:
            self.running += paused
        self.num_scheduled = step.total_num_scheduled_tokens
        return step


for model_class in SlotModel.__subclasses__():
    ModelRegistry.register_model(model_class.__name__, model_class)
register_model_loader(LOAD_FORMAT)(GivenTensors)
