"""Access tokens: a key's short-lived stand-ins, for code that cannot keep a secret.

No router stores them. The signature covers the key's hash, so they end with the key.
"""

import base64
import hmac
import struct
from collections.abc import Callable

from serve_app.access.keys import Key
from serve_app.errors import RequestError, Status

TOKEN_PREFIX = "fwt_"
_FORMAT = b"firstword access token 1"  # A checkpoint, signed with the same secret, has another.
_CLAIMS = struct.Struct(">d?")  # When it expires, and whether it may speak. The key's name follows.
_TAG_BYTES = 32


class Tokens:
    def __init__(self, secret: bytes, clock: Callable[[], float]) -> None:
        self._secret, self.clock = secret, clock

    def make(self, key: Key | None, life_s: float, may_speak: bool) -> str:
        name = key.name if key else ""
        return self._sign(_CLAIMS.pack(self.clock() + life_s, may_speak) + name.encode(), key)

    def open(self, token: str, key_named: Callable[[str], Key | None]) -> Key:
        """Raises RequestError."""
        try:
            claims = base64.urlsafe_b64decode(token.removeprefix(TOKEN_PREFIX) + "==")[_TAG_BYTES:]
            expires_at, may_speak = _CLAIMS.unpack_from(claims)
            key = key_named(claims[_CLAIMS.size :].decode())
        except (ValueError, struct.error):
            raise RequestError(Status.UNAUTHENTICATED, "the access token is not valid") from None
        if not (hmac.compare_digest(token, self._sign(claims, key)) and key):
            message = "the access token is not valid, or its key has been revoked"
            raise RequestError(Status.UNAUTHENTICATED, message)
        if self.clock() >= expires_at:
            raise RequestError(Status.UNAUTHENTICATED, "the access token has expired")
        if not may_speak:
            raise RequestError(Status.PERMISSION_DENIED, "the access token lacks the grant `tts`")
        return key

    def _sign(self, claims: bytes, key: Key | None) -> str:
        key_hash = bytes.fromhex(key.sha256) if key else bytes(32)
        tag = hmac.digest(self._secret, _FORMAT + key_hash + claims, "sha256")
        return TOKEN_PREFIX + base64.urlsafe_b64encode(tag + claims).decode().rstrip("=")
