"""Signs checkpoints, and opens only those that this cluster made, lately, for the same key."""

import hashlib
import hmac
import time

from firstword.v1.journal_pb2 import Journal
from serve_app.errors import RequestError, Status, invalid

MAX_CHECKPOINT_BYTES = 64 * 1024
_TAG_BYTES = 32
_FORMAT = b"firstword checkpoint 1"  # Change it when an old journal would be misread.


class Seal:
    def __init__(self, secret: bytes, life_s: float) -> None:
        self._secret, self._life_s = secret, life_s

    def sign(self, owner: str, journal: Journal) -> bytes:
        """Empty if it would be too large."""
        journal.owner, journal.made_at = _digest(owner), time.time()
        data = journal.SerializeToString()
        return self._tag(data) + data if _TAG_BYTES + len(data) <= MAX_CHECKPOINT_BYTES else b""

    def open(self, owner: str, checkpoint: bytes) -> Journal:
        """Raises RequestError."""
        tag, data = checkpoint[:_TAG_BYTES], checkpoint[_TAG_BYTES:MAX_CHECKPOINT_BYTES]
        if len(checkpoint) > MAX_CHECKPOINT_BYTES or not hmac.compare_digest(tag, self._tag(data)):
            raise invalid("the checkpoint has been altered, or was not made by this cluster")
        journal = Journal.FromString(data)
        if journal.owner != _digest(owner):
            raise RequestError(Status.PERMISSION_DENIED, "the checkpoint was made for another key")
        if time.time() - journal.made_at > self._life_s:
            raise stale(f"it is over {self._life_s:g} s old")
        return journal

    def _tag(self, data: bytes) -> bytes:
        return hmac.digest(self._secret, _FORMAT + data, "sha256")


def stale(reason: str) -> RequestError:
    return RequestError(Status.FAILED_PRECONDITION, f"the checkpoint is stale: {reason}")


def _digest(owner: str) -> bytes:
    return hashlib.sha256(owner.encode()).digest()[:16]
