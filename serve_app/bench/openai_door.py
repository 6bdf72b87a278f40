"""POST /v1/audio/speech. Text that is still being written goes a sentence at a time."""

import asyncio
import contextlib
import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from serve_app.bench.listener import Door, Listener
from serve_app.bench.target import CONNECT_TIMEOUT_S, Failure, Target

_PCM_RATE = 24_000
_NOT_SAMPLES = ("text/", "json", "mpeg", "mp3", "ogg", "opus", "aac", "flac")


def open_session(target: Target) -> aiohttp.ClientSession:
    # No limit on connections: a queue in the client would close the open loop.
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        headers=target.headers,
        timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_TIMEOUT_S),
    )


@contextlib.contextmanager
def http_failures() -> Iterator[None]:
    try:
        yield
    except aiohttp.WSServerHandshakeError as error:
        raise Failure(f"HTTP {error.status}", "the WebSocket handshake failed") from None
    except aiohttp.ClientResponseError:
        raise Failure("BAD_ANSWER", "the answer is not HTTP/1") from None
    except (aiohttp.ClientError, ConnectionError) as error:
        raise Failure("CONNECTION", str(error) or type(error).__name__) from None


class OpenAiDoor(Door):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._session, self._endpoint = open_session(target), self.endpoint()

    def endpoint(self) -> str:
        parts = urlsplit(self.target.url)
        path = parts.path.rstrip("/")
        if not path.endswith("/audio/speech"):
            path = path.removesuffix("/v1") + "/v1/audio/speech"
        return parts._replace(path=path).geturl()

    def request(self, text: str) -> dict[str, Any]:
        return {
            "model": self.target.model or "tts-1",
            "voice": self.target.voice or "alloy",
            "input": text,
            "response_format": self.target.response_format,
        }

    async def speak(self, listener: Listener) -> None:
        # Hanging up is the only way to cancel.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None) as hang_up:
                listener.on_cancel = lambda: hang_up.reschedule(0)
                sentences = listener.prompt.sentences()
                if len(listener.prompt.pieces) > 1:
                    listener.record.text_wait_s = sentences[0][0]
                listener.start_clock()
                for ready_s, text in sentences:
                    listener.be_patient(ready_s)
                    if (wait_s := ready_s - listener.now_s) > 0:
                        await asyncio.sleep(wait_s)
                    with http_failures():
                        await self._post(listener, text, ready_s)

    async def aclose(self) -> None:
        await self._session.close()

    async def _post(self, listener: Listener, text: str, ready_s: float) -> None:
        # A redirect would send the load to a server that nobody named.
        post = self._session.post(self._endpoint, json=self.request(text), allow_redirects=False)
        async with post as response:
            if response.status != 200:
                told = _explanation(await response.content.read(4096))
                raise Failure(f"HTTP {response.status}", told or response.reason or "")
            kind = response.content_type
            listener.begin_body(self.target.sample_rate or _PCM_RATE)
            is_labelled_wrong = any(word in kind for word in _NOT_SAMPLES)
            start = b""
            if is_labelled_wrong:  # piper-tts, for one, labels its WAV as HTML.
                with contextlib.suppress(asyncio.IncompleteReadError):
                    start = await response.content.readexactly(4)
                if start != b"RIFF":
                    raise Failure("BAD_AUDIO", f"the answer is {kind}, not PCM or WAV")
            listener.hear(start, ready_s)
            async for data in response.content.iter_any():
                listener.hear(data, ready_s)


def _explanation(body: bytes) -> str:
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
        tree = json.loads(body)
        return str(tree.get("detail") or tree["error"]["message"])
    return ""
