"""Drives Cartesia's SDK, Pipecat and LiveKit beyond a plain turn, in one process."""

import asyncio

import aiohttp
import cartesia
from livekit.agents import APIConnectOptions
from livekit.agents.types import USERDATA_TIMED_TRANSCRIPT
from livekit.plugins import cartesia as livekit_cartesia
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMAssistantAggregator
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.services.cartesia.tts import CartesiaTTSService
from pipecat.services.tts_service import TextAggregationMode
from pipecat.workers.runner import WorkerRunner

from tests.clients import script
from tests.clients.script import INTERRUPTED, LAST_HEARD, UNHEARD, Turn, tokens

RATE, TIMEOUT_S = 8000, 100
FORMAT = {"container": "raw", "encoding": "pcm_s16le", "sample_rate": RATE}
ASK = {"model_id": "sonic-3", "voice": "plain", "output_format": FORMAT}


def client_for(server, **credentials):
    urls = {"base_url": server.url, "websocket_base_url": server.ws_url}
    # It then checks each answer against its types.
    return cartesia.AsyncCartesia(_strict_response_validation=True, **urls, **credentials)


async def hear(events):
    turn = Turn(facts={"outline": []})
    async for event in events:
        step = event.type, getattr(event, "flush_id", None)
        turn.facts["outline"] += [step] * (step not in turn.facts["outline"])
        if event.type == "chunk":
            turn.audio += event.audio
        elif event.type == "timestamps":
            turn.words += zip(event.word_timestamps.words, event.word_timestamps.start, strict=True)
    return turn


async def use_sdk(server):
    async with client_for(server, api_key=server.key) as owner:
        made = await owner.access_token.create(grants={"tts": True}, expires_in=600)
    async with client_for(server, token=made.token) as client:
        facts = {
            "ok": (await client.get_status()).ok,
            "ids": [voice.id async for voice in client.voices.list(limit=1)],
            "language": (await client.voices.get("other")).language,
        }
        with Turn(facts=facts).noting(cartesia.NotFoundError) as turn:
            await client.voices.get("nobody")
        yield "voices", turn
        asked = ASK | {"transcript": "It is *$5*, sir.", "add_timestamps": True}
        yield "sse", await hear(await client.tts.generate_sse(**asked))
        async with client.tts.websocket_connect() as socket:
            context = socket.context(timeout=TIMEOUT_S, **ASK)
            await context.push("One.", flush=True)
            await context.push("Two.")
            await context.no_more_inputs()
            yield "flushes", await hear(context.receive())


class Listener(FrameProcessor):
    """In the transport's place, with no clock: what is timed after `LAST_HEARD` is never played."""

    def __init__(self):
        super().__init__()
        self.has_heard_enough, self._cut_at = asyncio.Event(), None

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if isinstance(frame, frames.LLMFullResponseEndFrame):
            self.has_heard_enough.set()
            return
        if isinstance(frame, frames.TTSTextFrame):
            if self._cut_at is not None and frame.pts > self._cut_at:
                self.has_heard_enough.set()
                return
            self._cut_at = frame.pts if LAST_HEARD in frame.text else self._cut_at
        await self.push_frame(frame, direction)


async def interrupt_pipecat(server, text, mode):
    """Gives what Pipecat then tells the LLM that it said."""
    tts = CartesiaTTSService(
        url=f"{server.ws_url}/tts/websocket",
        api_key=server.key,
        settings=CartesiaTTSService.Settings(voice="plain"),
        text_aggregation_mode=mode,
        stop_frame_timeout_s=TIMEOUT_S,
    )
    context, listener = LLMContext(), Listener()
    recorder = LLMAssistantAggregator(context)
    is_recorded, has_stopped = asyncio.Event(), asyncio.Event()
    recorder.add_event_handler("on_assistant_turn_stopped", lambda *_: has_stopped.set())

    @recorder.event_handler("on_after_process_frame")
    def note(_, frame):
        if isinstance(frame, frames.TTSTextFrame) and LAST_HEARD in frame.text:
            is_recorded.set()

    params = PipelineParams(audio_out_sample_rate=RATE)
    worker = PipelineWorker(Pipeline([tts, listener, recorder]), params=params, enable_rtvi=False)
    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    running = asyncio.create_task(runner.run())
    start, end = frames.LLMFullResponseStartFrame(), frames.LLMFullResponseEndFrame()
    await worker.queue_frames([start, *map(frames.LLMTextFrame, tokens(text)), end])
    async with asyncio.timeout(TIMEOUT_S):
        await listener.has_heard_enough.wait()
        await is_recorded.wait()
        await worker.queue_frame(frames.InterruptionFrame())
        await has_stopped.wait()
    await worker.cancel()
    await running
    return Turn(facts={"heard": context.get_messages()[-1]["content"]})


async def interrupt_livekit(tts, text):
    """Its transcript is the timed strings joined, and an interruption closes the stream."""
    heard = ""
    async with tts.stream(conn_options=APIConnectOptions(0, timeout=TIMEOUT_S)) as stream:
        for token in tokens(text):
            stream.push_text(token)
        stream.end_input()
        async for event in stream:
            for word in event.frame.userdata.get(USERDATA_TIMED_TRANSCRIPT, []):
                heard += "" if LAST_HEARD in heard else word
            if LAST_HEARD in heard:
                break
    return Turn(facts={"heard": heard})


async def scenarios(server):
    async for named in use_sdk(server):
        yield named
    async with aiohttp.ClientSession() as session:
        where = {"base_url": server.url, "api_key": server.key, "http_session": session}
        async with livekit_cartesia.TTS(sample_rate=RATE, **where) as tts:
            for name, heard in INTERRUPTED.items():
                text = heard + UNHEARD
                yield ("livekit", name), await interrupt_livekit(tts, text)
                for mode in (TextAggregationMode.SENTENCE, TextAggregationMode.TOKEN):
                    yield (f"pipecat {mode}", name), await interrupt_pipecat(server, text, mode)


script.record(scenarios)
