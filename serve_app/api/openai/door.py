"""OpenAI's speech API."""

import base64
import json
from functools import partial
from typing import Any, Literal

from fastapi import APIRouter, Request, Response

from firstword.v1 import speech_pb2 as pb
from serve_app.api.http.aliases import translate
from serve_app.api.http.messages import (
    Message,
    Seed,
    VoiceName,
    authenticate,
    parse,
    read_body,
    read_json,
)
from serve_app.api.http.refusals import openai_error
from serve_app.api.http.speech_response import Body, SpeechResponse, whole_file
from serve_app.errors import invalid
from serve_app.routing.options import choose_name, find_preset, match_name
from serve_app.routing.router import Router
from serve_app.utterance.utterance import Utterance

_RATE, _SPEEDS = 24_000, (0.25, 4)
_HOW_TO_CLONE = "register the clip once with PUT /v1/voices/NAME, and give NAME as the voice"
_FORMATS = {
    "mp3": (pb.ENCODING_MP3, "audio/mpeg"),
    "opus": (pb.ENCODING_OGG_OPUS, "audio/ogg"),
    "aac": (pb.ENCODING_AAC, "audio/aac"),
    "flac": (pb.ENCODING_FLAC, "audio/flac"),
    "wav": (pb.ENCODING_WAV, "audio/wav"),
    "pcm": (pb.ENCODING_PCM_S16LE, "audio/pcm"),
}


class SpeechRequest(Message):
    input: str
    model: str = ""
    voice: VoiceName = ""
    instructions: str = ""
    response_format: Literal["mp3", "opus", "aac", "flac", "wav", "pcm"] = "mp3"
    speed: float | None = None
    stream_format: Literal["audio", "sse"] = "audio"
    seed: Seed | None = None
    temperature: float | None = None
    language: str | None = None
    lexicon: dict[str, str] | None = None
    volume: float | None = None
    normalize: bool | None = None
    loudness: float | None = None
    stream: bool = True
    # Other servers clone a voice from these. Ignoring them would answer in the wrong one.
    ref_audio: Any = None
    ref_text: Any = None
    speaker_embedding: Any = None


def openai_routes(router: Router) -> APIRouter:
    routes = APIRouter(prefix="/v1")

    @routes.post("/audio/speech")
    async def speech(request: Request) -> Response:
        timeout_s = router.settings.stream.timeout_s
        return SpeechResponse(partial(_open, router, request), openai_error, timeout_s)

    @routes.get("/")
    async def warm_up() -> dict[str, Any]:
        return {"name": "firstword"}

    @routes.get("/models")
    async def models(request: Request) -> dict[str, Any]:
        authenticate(router, request)
        return {"object": "list", "data": list(map(_describe, router.releases.primaries()))}

    @routes.get("/audio/models")
    async def audio_models(request: Request) -> dict[str, Any]:
        listing = await models(request)
        return listing | {"models": listing["data"]}  # Open WebUI reads this key.

    @routes.get("/models/{name:path}")
    async def model(name: str, request: Request) -> dict[str, Any]:
        options, cards = pb.Options(model=name), router.releases.primaries()
        await translate(router, authenticate(router, request), options)
        served = choose_name("model", options.model, cards)
        return _describe(served if match_name(name, cards) else name)  # An alias keeps its name.

    @routes.get("/audio/voices")
    async def voices(request: Request) -> dict[str, Any]:
        found = await router.voices(authenticate(router, request))
        return {
            "voices": [
                {"id": v.name, "name": v.name, "model": v.model, "languages": list(v.languages)}
                for v in found
            ]
        }

    return routes


def _describe(model: str) -> dict[str, Any]:
    return {"id": model, "name": model, "object": "model", "created": 0, "owned_by": "firstword"}


async def _open(router: Router, request: Request) -> tuple[Utterance, str, Body]:
    key = authenticate(router, request)
    # A clip of a few seconds is over the limit, which has room only for text.
    data = await read_body(request, router.settings, f". In place of ref_audio, {_HOW_TO_CLONE}")
    asked = parse(SpeechRequest, read_json(data))
    for field in ("ref_audio", "ref_text", "speaker_embedding"):
        if getattr(asked, field):
            raise invalid(f"{field} is not supported: {_HOW_TO_CLONE}", field)
    encoding, media_type = _FORMATS[asked.response_format]
    options = pb.Options(
        text_arrival=pb.TEXT_ARRIVAL_WHOLE,
        model=asked.model,
        voice=asked.voice,
        encoding=encoding,
        sample_rate=_RATE,
        speed=asked.speed,
        seed=asked.seed,
        temperature=asked.temperature,
        language=asked.language or "",
        lexicon=asked.lexicon,
        volume=asked.volume,
        normalize=asked.normalize,
        loudness=asked.loudness,
    )
    await translate(router, key, options)
    cards = router.releases.primaries()
    card = cards.get(match_name(options.model, cards) or "")
    # As with OpenAI's own models, one that takes no instruction speaks without it.
    if find_preset(asked.instructions, router.settings.styles) or (card and card.takes_instruction):
        options.style = asked.instructions
    if asked.stream_format == "sse":
        render = partial(_as_sse, len(asked.input))
        body = Body(
            "text/event-stream", render, lambda e: _sse({"type": "error"} | openai_error(e))
        )
    elif asked.stream:
        body = Body(media_type, lambda event: event.audio.data)
    else:
        body = whole_file(options, media_type)
    return await router.open(options, key, request.headers, speeds=_SPEEDS), asked.input, body


def _as_sse(num_chars: int, event: pb.Event) -> bytes:
    if data := event.audio.data:
        return b'data: {"type":"speech.audio.delta","audio":"%b"}\n\n' % base64.b64encode(data)
    if not event.HasField("done"):
        return b""
    # Our units are characters in, and frames of 80 ms out.
    num_frames = round(event.done.audio_ms / 80)
    usage = {
        "input_tokens": num_chars,
        "output_tokens": num_frames,
        "total_tokens": num_chars + num_frames,
    }
    return _sse({"type": "speech.audio.done", "usage": usage})


def _sse(event: dict[str, Any]) -> bytes:
    return f"data: {json.dumps(event)}\n\n".encode()
