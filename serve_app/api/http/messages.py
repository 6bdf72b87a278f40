"""Reads what HTTP and WebSocket clients send: keys, bodies and JSON. No error quotes a value."""

import json
from typing import Annotated, Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from starlette.requests import ClientDisconnect, HTTPConnection

from serve_app.access.keys import Key
from serve_app.config import Settings
from serve_app.errors import invalid
from serve_app.routing.router import Router

_ESCAPED_CHAR_BYTES = 12  # A surrogate pair.
_SETTINGS_BYTES = 16_384


class Message(BaseModel):
    """Unknown fields are ignored, and null is the same as absent."""

    model_config = ConfigDict(allow_inf_nan=False, protected_namespaces=())

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {key: item for key, item in value.items() if item is not None}


def _voice_id(voice: Any) -> Any:
    """Pipecat sends a null id for the default. A voice with no id at all is an embedding."""
    if isinstance(voice, dict) and "id" in voice:
        return voice["id"] or ""
    return voice


M = TypeVar("M", bound=Message)
VoiceName = Annotated[str, BeforeValidator(_voice_id)]
Seed = Annotated[int, Field(ge=0, lt=2**64)]


def max_json_bytes(settings: Settings) -> int:
    """Room for any text that is allowed, and little more: parsing holds the event loop."""
    most = _ESCAPED_CHAR_BYTES * settings.text.max_chars + _SETTINGS_BYTES
    return min(most, settings.limits.max_message_bytes)


def authenticate(
    router: Router, connection: HTTPConnection, takes_token: bool = True
) -> Key | None:
    secret = connection.headers.get("x-api-key")
    if not secret and connection.scope["type"] == "websocket":  # Browsers can set no header there.
        secret = connection.query_params.get("api_key") or connection.query_params.get(
            "access_token"
        )
    authorization = connection.headers.get("authorization", "")
    return router.authenticate(f"Bearer {secret}" if secret else authorization, takes_token)


def authenticate_bearer_first(router: Router, request: Request) -> Key | None:
    """For voices and rollouts, whose callers may send a gateway's `X-API-Key` beside our key.

    An access token will not do.
    """
    authorization = request.headers.get("authorization", "")
    if authorization.lower().startswith("bearer "):
        return router.authenticate(authorization, takes_token=False)
    return authenticate(router, request, takes_token=False)


async def read_body(request: Request, settings: Settings, hint: str = "") -> bytes:
    """`hint` ends the message about a body that is too long."""
    data, most = bytearray(), max_json_bytes(settings)
    try:
        async for piece in request.stream():
            data += piece
            if len(data) > most:
                raise invalid(f"the body is over the limit of {most} bytes{hint}")
    except ClientDisconnect:
        raise invalid("the body did not arrive whole") from None
    return bytes(data)


def read_json(data: str | bytes) -> dict[str, Any]:
    try:
        tree = json.loads(data, object_hook=_without_surrogates)
    except (ValueError, RecursionError):
        raise invalid("a message is not valid JSON") from None
    if not isinstance(tree, dict):
        raise invalid("a message must be a JSON object")
    return tree


def parse(kind: type[M], tree: dict[str, Any]) -> M:
    try:
        return kind.model_validate(tree)
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"]))
        raise invalid(f"{field}: {problem['msg']}", field) from None


def _without_surrogates(fields: dict[str, Any]) -> dict[str, Any]:
    """JavaScript can cut an emoji in two, and half of one is not Unicode."""
    return {
        key: value.encode(errors="ignore").decode() if isinstance(value, str) else value
        for key, value in fields.items()
    }
