"""A stand-in for a CUDA graph, for steps with too many operations to trace quickly."""

from functools import partial

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class Recording(TorchDispatchMode):
    """A `Capture`. It reruns the same operations on the same memory, and reads no value."""

    def __init__(self, step, inputs):
        super().__init__()
        self._calls = []
        with self:
            self._output = step(*inputs)

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        assert torch.Tag.data_dependent_output not in operation.tags, operation
        call = partial(operation, *args, **kwargs or {})
        self._calls.append((call, result := call()))
        return result

    def __call__(self):
        for call, result in self._calls:
            for old, new in zip(tree_leaves(result), tree_leaves(call()), strict=True):
                if isinstance(new, torch.Tensor) and new.data_ptr() != old.data_ptr():
                    old.copy_(new)
        return self._output
