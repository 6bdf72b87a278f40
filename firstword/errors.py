"""The one exception that the client raises for a failed call."""

import grpc


class FirstwordError(Exception):
    """`code` is the gRPC status; `retry_after_s` is set when the server says when to try again."""

    def __init__(
        self, code: grpc.StatusCode, message: str, retry_after_s: float | None = None
    ) -> None:
        super().__init__(code, message, retry_after_s)
        self.code = code
        self.message = message
        self.retry_after_s = retry_after_s

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"

    @classmethod
    def from_rpc(cls, error: grpc.RpcError) -> "FirstwordError":
        trailers = {item.key: item.value for item in error.trailing_metadata() or ()}
        pushback_ms = trailers.get("grpc-retry-pushback-ms")
        retry_after_s = None if pushback_ms is None else int(pushback_ms) / 1000
        return cls(error.code(), error.details() or "", retry_after_s)
