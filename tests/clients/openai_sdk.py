"""Drives the `openai` package."""

import base64
import json

import openai

from tests.clients.script import EMOJI, SENTENCE, STORY, WRONG_KEY, Turn, record

ENCODINGS = {"pcm": "pcm_s16le", "opus": "ogg_opus"}
ASK = {"model": "gpt-4o-mini-tts", "voice": "alloy"}


async def speak(client, text, form="pcm", **options):
    with Turn(encoding=ENCODINGS.get(form, form)).noting(openai.APIStatusError) as turn:
        speech = client.audio.speech
        response = await speech.create(input=text, response_format=form, **ASK | options)
        turn.audio = response.content
    return turn


async def speak_over_sse(client):
    speech = client.audio.speech.with_streaming_response
    async with speech.create(input=SENTENCE, stream_format="sse", **ASK) as response:
        lines = [line async for line in response.iter_lines() if line]
    *deltas, last = [json.loads(line.removeprefix("data: ")) for line in lines]
    audio = b"".join(base64.b64decode(delta["audio"]) for delta in deltas)
    return Turn(audio, "mp3", facts={"types": {delta["type"] for delta in deltas}, "last": last})


async def interrupt(client):
    speech = client.audio.speech.with_streaming_response
    async with speech.create(input=STORY, response_format="pcm", **ASK) as response:
        return Turn(await anext(response.iter_bytes(4800)))


async def scenarios(server):
    async with openai.AsyncOpenAI(base_url=f"{server.url}/v1", api_key=server.key) as client:
        for form in ["pcm", "mp3", "opus", "aac", "flac", "wav"]:
            yield form, await speak(client, SENTENCE, form)
        yield "sse", await speak_over_sse(client)
        yield "interrupted", await interrupt(client)
        yield "after interruption", await speak(client, SENTENCE)
        yield "emoji", await speak(client, EMOJI)
        yield "unknown voice", await speak(client, SENTENCE, voice="nobody")
        yield "models", Turn(facts={"ids": [model.id async for model in client.models.list()]})
        yield "wrong key", await speak(client.with_options(api_key=WRONG_KEY), SENTENCE)
        single = client.with_options(api_key=server.single_key, max_retries=0)
        async with server.full():
            yield "overload", await speak(single, SENTENCE)
        yield "after overload", await speak(single, SENTENCE)


record(scenarios)
