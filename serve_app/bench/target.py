"""A server to load, and how an utterance on it can fail."""

from dataclasses import dataclass, field

CONNECT_TIMEOUT_S = 3


@dataclass(frozen=True)
class Target:
    url: str
    model: str | None = None
    voice: str | None = None
    api_key: str | None = field(default=None, repr=False)
    response_format: str = "pcm"
    sample_rate: int | None = None  # What bare PCM over HTTP has, or what a stream asks for.
    pid: int | None = None  # Of a server on this machine, to count its CPU time.

    @property
    def headers(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.api_key}"} if self.api_key else {}


class Failure(Exception):
    """Ends one utterance. Reports count these by `code`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code, self.message = code, " ".join(message.split())[:200]
