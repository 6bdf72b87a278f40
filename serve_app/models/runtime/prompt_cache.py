"""What has been computed from voices' clips: the latest on the device, older ones on the host."""

from collections import OrderedDict
from typing import Literal

import torch
from torch import Tensor

Prompt = tuple[Tensor, ...]
Found = Literal["device", "host", "miss"]
_ENTRY_BYTES = 1024  # So that prompts with no tensors are bounded too.


class _Tier:
    def __init__(self, device: torch.device, max_bytes: int) -> None:
        self._device, self._max_bytes, self._num_bytes = device, max_bytes, 0
        self.prompts: OrderedDict[str, Prompt] = OrderedDict()

    def pop(self, key: str) -> Prompt | None:
        if (prompt := self.prompts.pop(key, None)) is not None:
            self._num_bytes -= _size(prompt)
        return prompt

    def push(self, key: str, prompt: Prompt) -> Prompt:
        self.pop(key)
        self.prompts[key] = tuple(tensor.to(self._device) for tensor in prompt)
        self._num_bytes += _size(prompt)
        return self.prompts[key]

    def trim(self) -> list[tuple[str, Prompt]]:
        """Takes out the least recently used until the rest fit."""
        evicted = []
        while self._num_bytes > self._max_bytes:
            evicted.append(self.prompts.popitem(last=False))
            self._num_bytes -= _size(evicted[-1][1])
        return evicted


class PromptCache:
    def __init__(self, device: torch.device, device_bytes: int, host_bytes: int) -> None:
        self._near, self._far = _Tier(device, device_bytes), _Tier(torch.device("cpu"), host_bytes)

    def get(self, key: str) -> tuple[Prompt | None, Found]:
        """The prompt is on the device, wherever it was found."""
        if (prompt := self._near.pop(key)) is not None:
            return self.put(key, prompt), "device"
        if (prompt := self._far.pop(key)) is not None:
            return self.put(key, prompt), "host"
        return None, "miss"

    def put(self, key: str, prompt: Prompt) -> Prompt:
        """Returns it on the device."""
        prompt = self._near.push(key, prompt)
        for evicted in self._near.trim():
            self._far.push(*evicted)
        self._far.trim()
        return prompt


def _size(prompt: Prompt) -> int:
    return _ENTRY_BYTES + sum(tensor.nbytes for tensor in prompt)
