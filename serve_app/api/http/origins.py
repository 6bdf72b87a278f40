"""Which web pages may call. Browsers name the page in `Origin`, and other clients send none."""

from collections.abc import Sequence
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from serve_app.api.http.refusals import refusal
from serve_app.config import plain_origin
from serve_app.errors import RequestError, Status, quote
from serve_app.stages.wire import join_address


class OriginGuard:
    """Refuses other pages itself: CORS only hides the answer, and ignores WebSockets."""

    def __init__(self, app: ASGIApp, allowed: Sequence[str]) -> None:
        self._app = CORSMiddleware(
            app,
            allow_origins=allowed,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Retry-After", "X-Request-Id"],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        origin = None if scope["type"] == "lifespan" else Headers(scope=scope).get("origin")
        if origin is None or self._app.is_allowed_origin(origin) or origin in _own_origins(scope):
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)  # Before the handshake, this is a 403.
        else:
            message = f"origin {quote(origin)} is not in auth.allowed_origins"
            await refusal(RequestError(Status.PERMISSION_DENIED, message))(scope, receive, send)


def is_proxied(headers: Headers) -> bool:
    return "x-forwarded-for" in headers or "forwarded" in headers


def _own_origins(scope: Scope) -> list[str]:
    """The playground's, by the socket's address. `Host` can be any name that was pointed at us."""
    if is_proxied(Headers(scope=scope)):
        return []
    address, port = scope["server"]
    hosts = [address, "localhost"] if ip_address(address).is_loopback else [address]
    scheme = "https" if scope["scheme"] in ("https", "wss") else "http"
    return [plain_origin(f"{scheme}://{join_address(host, port)}") for host in hosts]
