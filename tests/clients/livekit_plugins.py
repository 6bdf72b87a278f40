"""Drives LiveKit's cartesia.TTS and openai.TTS."""

import aiohttp
from livekit.agents import APIConnectOptions, APIError
from livekit.agents.types import USERDATA_TIMED_TRANSCRIPT
from livekit.plugins import cartesia, openai

from tests.clients import script
from tests.clients.script import SENTENCE, Turn, tokens

ONCE = APIConnectOptions(max_retry=0)  # A retry would hide a failure.


async def hear(stream):
    with Turn().noting(APIError) as turn:
        async with stream:
            async for event in stream:
                turn.audio += bytes(event.frame.data)
                words = event.frame.userdata.get(USERDATA_TIMED_TRANSCRIPT, [])
                turn.words += [(word.strip(), word.start_time) for word in words]
    return turn


async def say(tts, text):
    stream = tts.stream(conn_options=ONCE)
    for token in tokens(text):
        stream.push_text(token)
    stream.end_input()
    return await hear(stream)


async def fetch(tts, text=SENTENCE):
    return await hear(tts.synthesize(text, conn_options=ONCE))


async def interrupt(tts):
    """LiveKit sends no cancel: it gives up the socket, and the next turn opens another."""
    async with tts.stream(conn_options=ONCE) as stream:
        stream.push_text(script.STORY)
        return Turn(bytes((await anext(stream)).frame.data))


async def scenarios(server):
    async with aiohttp.ClientSession() as session:

        def cartesia_tts(key):
            return cartesia.TTS(base_url=server.url, api_key=key, http_session=session)

        async with cartesia_tts(server.key) as tts:
            yield "pair", await say(tts, " ".join(script.PAIR))
            yield "emoji", await say(tts, script.EMOJI)
            yield "price", await say(tts, script.PRICE)
            yield "interrupted", await interrupt(tts)
            yield "after interruption", await say(tts, SENTENCE)
            yield "bytes", await fetch(tts)
        async with cartesia_tts(server.single_key) as tts:
            async with server.full():
                yield "overload", await say(tts, SENTENCE)
            yield "after overload", await say(tts, SENTENCE)
        async with cartesia_tts(script.WRONG_KEY) as tts:
            yield "wrong key", await say(tts, SENTENCE)

    url = f"{server.url}/v1"
    async with openai.TTS(base_url=url, api_key=server.key) as tts:
        tts.prewarm()
        yield "openai", await fetch(tts)
        yield "openai emoji", await fetch(tts, script.EMOJI)
    async with openai.TTS(base_url=url, api_key=server.single_key) as tts, server.full():
        yield "openai overload", await fetch(tts)
    async with openai.TTS(base_url=url, api_key=script.WRONG_KEY) as tts:
        yield "openai wrong key", await fetch(tts)


script.record(scenarios)
