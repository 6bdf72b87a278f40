"""A whole text over HTTP, answered with bytes or with server-sent events."""

import json
from typing import Any, cast

from fastapi import Request, Response

from firstword.v1 import speech_pb2 as pb
from serve_app.api.cartesia.answers import Answers, done, message
from serve_app.api.cartesia.messages import WholeGeneration, cartesia_error
from serve_app.api.http.aliases import translate
from serve_app.api.http.messages import authenticate, parse, read_body, read_json
from serve_app.api.http.speech_response import Body, SpeechResponse, whole_file
from serve_app.audio.pcm import Coding, wav_header
from serve_app.errors import RequestError, invalid
from serve_app.routing.router import Router
from serve_app.utterance.utterance import Utterance

_MEDIA_TYPES = {"raw": "audio/pcm", "wav": "audio/wav", "mp3": "audio/mpeg"}


class WholeCall:
    def __init__(self, router: Router, request: Request) -> None:
        self._router, self._request = router, request
        self._request_id = ""

    def as_bytes(self) -> Response:
        return SpeechResponse(self._open_bytes, self._explain, self._timeout_s)

    def as_events(self) -> Response:
        return SpeechResponse(self._open_events, self._explain, self._timeout_s)

    @property
    def _timeout_s(self) -> float:
        return self._router.settings.stream.timeout_s

    async def _open_bytes(self) -> tuple[Utterance, str, Body]:
        asked = await self._read()
        options, form, header = asked.options(), asked.output_format, b""
        media_type, is_wav = _MEDIA_TYPES[form.container], form.container == "wav"
        if is_wav:
            header = wav_header(cast(Coding, form.encoding.removeprefix("pcm_")), form.sample_rate)

        def render(event: pb.Event) -> bytes:
            return header if event.HasField("started") else event.audio.data

        body = Body(media_type, render) if asked.stream else whole_file(options, media_type, is_wav)
        return await self._admit(options), asked.transcript, body

    async def _open_events(self) -> tuple[Utterance, str, Body]:
        asked = await self._read()
        if asked.output_format.container != "raw":
            raise invalid("output_format.container must be raw for server-sent events")
        utterance, context_id = await self._admit(asked.options()), asked.context_id
        answers = Answers(utterance, asked.use_normalized_timestamps)

        def render(event: pb.Event) -> bytes:
            if event.HasField("done"):
                return _event("done", json.dumps(done(context_id)))
            answer = answers.to(event, context_id)
            return _event("chunk" if event.audio.data else "timestamps", answer) if answer else b""

        def render_failure(error: RequestError) -> bytes:
            failure = message("error", context_id) | self._explain(error) | {"done": True}
            return _event("error", json.dumps(failure))

        return utterance, asked.transcript, Body("text/event-stream", render, render_failure)

    async def _read(self) -> WholeGeneration:
        authenticate(self._router, self._request)
        body = await read_body(self._request, self._router.settings)
        return parse(WholeGeneration, read_json(body))

    async def _admit(self, options: pb.Options) -> Utterance:
        key = authenticate(self._router, self._request)  # Again: the body may have been slow.
        await translate(self._router, key, options)
        utterance = await self._router.open(options, key, self._request.headers)
        self._request_id = utterance.call.id
        return utterance

    def _explain(self, error: RequestError) -> dict[str, Any]:
        return cartesia_error(error, self._request_id)


def _event(kind: str, data: str) -> bytes:
    return f"event: {kind}\ndata: {data}\n\n".encode()
