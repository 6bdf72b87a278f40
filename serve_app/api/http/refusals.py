"""A RequestError in HTTP's terms."""

import math
from collections.abc import Callable
from typing import Any

from fastapi.responses import JSONResponse

from serve_app.errors import RequestError, Status

_HTTP_STATUS = {
    Status.INVALID_ARGUMENT: 400,
    Status.UNAUTHENTICATED: 401,
    Status.PERMISSION_DENIED: 403,
    Status.NOT_FOUND: 404,
    Status.FAILED_PRECONDITION: 409,
    Status.RESOURCE_EXHAUSTED: 429,
    Status.UNAVAILABLE: 503,
    Status.DEADLINE_EXCEEDED: 504,
}
_OPENAI_TYPES = {401: "authentication_error", 429: "rate_limit_error"}

Explain = Callable[[RequestError], dict[str, Any]]


def http_status(error: RequestError) -> int:
    return _HTTP_STATUS.get(error.status, 500)


def message_of(error: RequestError) -> str:
    """Whoever comes from another service brings its voices' ids."""
    if error.status is not Status.NOT_FOUND or error.field != "voice":
        return error.message
    hint = 'To keep this id, map it in the setting aliases.voices, where "*" stands for any id'
    return f"{error.message}. {hint}"


def openai_error(error: RequestError) -> dict[str, Any]:
    status = http_status(error)
    kind = _OPENAI_TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
    code, message = error.status.lower(), message_of(error)
    return {"error": {"message": message, "type": kind, "param": error.field, "code": code}}


def refusal(error: RequestError, explain: Explain = openai_error) -> JSONResponse:
    headers = {"Retry-After": str(math.ceil(error.retry_after_s))} if error.retry_after_s else {}
    body = explain(error)
    if request_id := body.get("request_id") or error.request_id:
        headers["X-Request-Id"] = request_id
    return JSONResponse(body, http_status(error), headers)
