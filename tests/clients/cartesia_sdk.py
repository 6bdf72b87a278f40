"""Drives the `cartesia` package."""

import cartesia
from websockets.exceptions import InvalidStatus

from tests.clients import script
from tests.clients.script import RATE, SENTENCE, Turn, tokens

FORMAT = {"container": "raw", "encoding": "pcm_s16le", "sample_rate": RATE}
ASK = {"model_id": "sonic-3", "voice": {"mode": "id", "id": "alloy"}, "output_format": FORMAT}


def client_for(server, key):
    # Without the second URL it dials wss://, whatever the scheme of the first.
    return cartesia.AsyncCartesia(
        api_key=key, base_url=server.url, websocket_base_url=server.ws_url, max_retries=0
    )


async def send(socket, pieces, **options):
    context = socket.context(timeout=20, add_timestamps=True, **ASK | options)
    for piece in pieces:
        await context.push(piece)
    await context.no_more_inputs()
    return context


async def hear(context, **form):
    turn = Turn(**form)
    async for event in context.receive():
        if event.type == "chunk":
            turn.audio += event.audio
        elif event.type == "timestamps":
            turn.words += zip(event.word_timestamps.words, event.word_timestamps.start, strict=True)
        elif event.type == "error":
            turn.errors.append(f"{event.status_code}: {event.message}")
    return turn


async def interrupt(socket):
    context = socket.context(timeout=20, **ASK)
    await context.push(script.STORY)
    first = await anext(context.receive())
    await context.cancel()
    return Turn(first.audio)


async def fetch(client):
    form = {"container": "wav", "encoding": "pcm_f32le", "sample_rate": 44_100}
    with Turn(encoding="wav", rate=44_100).noting(cartesia.APIStatusError) as turn:
        response = await client.tts.generate(transcript=SENTENCE, **ASK | {"output_format": form})
        turn.audio = await response.read()
    return turn


async def scenarios(server):
    async with client_for(server, server.key) as client, client.tts.websocket_connect() as socket:
        yield "bytes", await fetch(client)
        # Both contexts are open at once.
        phone = FORMAT | {"encoding": "pcm_mulaw", "sample_rate": 8000}
        first = await send(socket, tokens(SENTENCE), output_format=phone)
        second = await send(socket, tokens(script.PRICE))
        yield "mulaw", await hear(first, encoding="mulaw", rate=8000)
        yield "price", await hear(second)
        yield "pair", await hear(await send(socket, script.PAIR, max_buffer_delay_ms=0))
        yield "emoji", await hear(await send(socket, [script.EMOJI]))

    single = client_for(server, server.single_key)
    async with single, single.tts.websocket_connect() as socket:
        async with server.full():
            yield "overload", await hear(await send(socket, tokens(SENTENCE)))
            yield "bytes overload", await fetch(single)
        yield "after overload", await hear(await send(socket, [SENTENCE]))
        # With this key, the next turn is admitted only if the cancel has freed the stream.
        yield "interrupted", await interrupt(socket)
        yield "after interruption", await hear(await send(socket, [SENTENCE]))

    async with client_for(server, script.WRONG_KEY) as client:
        yield "bytes wrong key", await fetch(client)
        with Turn().noting(InvalidStatus) as turn:
            await client.tts.websocket_connect().enter()
        yield "wrong key", turn


script.record(scenarios)
