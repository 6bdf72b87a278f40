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


def openai_error(error: RequestError) -> dict[str, Any]:
    status = http_status(error)
    kind = _OPENAI_TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
    code = error.status.lower()
    return {"error": {"message": error.message, "type": kind, "param": error.field, "code": code}}


def refusal(error: RequestError, explain: Explain = openai_error) -> JSONResponse:
    headers = {"Retry-After": str(math.ceil(error.retry_after_s))} if error.retry_after_s else {}
    return JSONResponse(explain(error), http_status(error), headers)
