"""The HTTP routes that register, list and delete a caller's voices."""

import asyncio
import contextlib
import urllib.parse
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fastapi import APIRouter, Request
from starlette.requests import ClientDisconnect

from serve_app.access.keys import owner_of
from serve_app.api.http.messages import authenticate_bearer_first
from serve_app.errors import RequestError, Status, invalid, nearest, quote, report_bug
from serve_app.routing.options import check_new_voice
from serve_app.routing.router import Router
from serve_app.voices.clip import check_size, decode_clip
from serve_app.voices.store import Voice, VoiceStore

# Not in the URL, which proxies write to their logs.
_TRANSCRIPT_HEADER = "Firstword-Transcript"
_MAX_TRANSCRIPT_CHARS = 1000
_UPLOADS_PER_KEY = 2  # Others wait unread, which bounds the memory that clips take.
_DISCARD_S = 5


def voice_routes(router: Router) -> APIRouter:
    routes, store = APIRouter(prefix="/v1/voices"), router.voice_store
    uploads: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_UPLOADS_PER_KEY))
    worker = ThreadPoolExecutor(1, "clips")  # One, so that decoding leaves the router a core.

    def authenticate(request: Request) -> str:
        return owner_of(authenticate_bearer_first(router, request))

    async def register(name: str, request: Request) -> Voice:
        owner, most = authenticate(request), router.settings.voices.max_per_key
        if not most:
            message = "registering is off: set voices.max_per_key, and share voices.dir"
            raise RequestError(Status.PERMISSION_DENIED, message)
        if set(request.query_params) - {"language"}:
            raise invalid(f"the one parameter is language; {_TRANSCRIPT_HEADER} is a header")
        tag = request.query_params.get("language", "")
        language = check_new_voice(name, tag, router.releases.primaries())
        transcript = _read_transcript(request)
        check_size(int(request.headers.get("content-length", 0)))
        async with uploads[owner]:
            data = await _read_clip(request)
            loop = asyncio.get_running_loop()
            pcm = await loop.run_in_executor(worker, decode_clip, data)
            return await asyncio.to_thread(store.add, owner, name, pcm, transcript, language, most)

    @routes.get("")
    async def list_own(request: Request) -> dict[str, Any]:
        return {"voices": await asyncio.to_thread(_describe_all, store, authenticate(request))}

    @routes.put("/{name:path}")
    async def put(name: str, request: Request) -> dict[str, Any]:
        try:
            return {"voice": _describe(await register(name, request))}
        except ClientDisconnect:
            raise invalid("the clip did not arrive whole") from None
        except RequestError:
            await _discard_body(request)
            raise
        except Exception as error:  # uvicorn would log its message, which may hold the transcript.
            raise report_bug(error, "registering a voice") from None

    @routes.delete("/{name:path}")
    async def delete(name: str, request: Request) -> dict[str, Any]:
        owner = authenticate(request)
        if not await asyncio.to_thread(store.remove, owner, name):
            own = nearest(name, await asyncio.to_thread(store.names, owner)) or "none"
            raise RequestError(
                Status.NOT_FOUND, f"no registered voice {quote(name)}; nearest: {own}"
            )
        return {"removed": name}

    return routes


def _read_transcript(request: Request) -> str:
    raw = request.headers.get(_TRANSCRIPT_HEADER, "").encode("latin-1")
    try:
        transcript = " ".join(urllib.parse.unquote_to_bytes(raw).decode("utf-8-sig").split())
    except UnicodeDecodeError:
        raise invalid("the transcript is not UTF-8") from None
    if len(transcript) > _MAX_TRANSCRIPT_CHARS:
        raise invalid(f"the transcript is over the limit of {_MAX_TRANSCRIPT_CHARS} characters")
    return transcript


async def _read_clip(request: Request) -> bytes:
    data = bytearray()
    async for piece in request.stream():
        data += piece
        check_size(len(data))
    return bytes(data)


async def _discard_body(request: Request) -> None:
    """A client that is still sending would see a reset, and not the refusal."""
    if "expect" in request.headers:
        return  # It reads before it sends.
    # RuntimeError: the body has been read already.
    with contextlib.suppress(TimeoutError, ClientDisconnect, RuntimeError):
        async with asyncio.timeout(_DISCARD_S):
            async for _ in request.stream():
                pass


def _describe(voice: Voice) -> dict[str, Any]:
    return {
        "name": voice.name,
        "language": voice.language,
        "seconds": voice.seconds,
        "has_transcript": bool(voice.transcript),
    }


def _describe_all(store: VoiceStore, owner: str) -> list[dict[str, Any]]:
    return [
        _describe(found) if isinstance(found, Voice) else {"name": name, "error": found.message}
        for name, found in store.read_all(owner).items()
    ]
