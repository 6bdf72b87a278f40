"""When to ask again after a refusal."""

import random
import time

import grpc

from firstword.errors import FirstwordError

_BACKOFF_S = (1, 2, 4)
_JITTER = 0.25
_MAX_HINT_S = 30  # Told to wait longer, the caller should decide.


def retry_hint_s(failure: FirstwordError) -> float | None:
    """None unless the call was turned away."""
    # A gRPC server that stops cancels the calls that it has not yet begun (grpc/grpc#41785).
    # "Channel closed!" is our own client's closing.
    if failure.code is grpc.StatusCode.CANCELLED and failure.message != "Channel closed!":
        return 0
    return failure.retry_after_s


class Backoff:
    """One utterance's attempts. `timeout_s` covers them all, and the waits between them."""

    def __init__(self, max_retries: int, timeout_s: float | None) -> None:
        self._max_retries, self._num_retries = max_retries, 0
        self._deadline = None if timeout_s is None else time.monotonic() + timeout_s

    @property
    def time_left_s(self) -> float | None:
        return None if self._deadline is None else self._deadline - time.monotonic()

    def next_delay_s(self, hint_s: float | None) -> float | None:
        """None to give up. Only a refusal comes with a hint."""
        if hint_s is None or hint_s > _MAX_HINT_S or self._num_retries >= self._max_retries:
            return None
        step_s = _BACKOFF_S[min(self._num_retries, len(_BACKOFF_S) - 1)]
        delay_s, left_s = max(step_s, hint_s) * random.uniform(1, 1 + _JITTER), self.time_left_s
        self._num_retries += 1
        return delay_s if left_s is None or delay_s < left_s else None
