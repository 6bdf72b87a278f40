"""Drives Pipecat's CartesiaTTSService and OpenAITTSService, in running pipelines."""

import asyncio
import contextlib

from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.services.cartesia.tts import CartesiaTTSService
from pipecat.services.openai.tts import OpenAITTSService
from pipecat.services.tts_service import TextAggregationMode
from pipecat.workers.runner import WorkerRunner

from tests.clients import script
from tests.clients.script import SENTENCE, Turn, tokens


class Bot(FrameProcessor):
    """Plays the LLM at the pipeline's head, and listens at its tail."""

    def __init__(self, tts):
        super().__init__()
        self.turn, self.num_sockets, self._seen = Turn(), 0, asyncio.Queue()
        params = PipelineParams(audio_out_sample_rate=script.RATE)
        self.worker = PipelineWorker(Pipeline([tts, self]), params=params, enable_rtvi=False)
        self.worker.add_event_handler("on_pipeline_error", self._note_error)
        if isinstance(tts, CartesiaTTSService):
            tts.add_event_handler("on_connected", self._note_socket)

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if isinstance(frame, frames.TTSAudioRawFrame):
            self.turn.audio += frame.audio
        elif isinstance(frame, frames.TTSTextFrame):
            self.turn.words.append((frame.text, (frame.pts or 0) / 1e9))
        self._seen.put_nowait(frame)
        await self.push_frame(frame, direction)

    async def until(self, kind):
        async with asyncio.timeout(20):
            while not isinstance(await self._seen.get(), kind):
                pass

    async def say(self, text, until=frames.LLMFullResponseEndFrame):
        await self._begin(text)
        await self.worker.queue_frame(frames.LLMFullResponseEndFrame())
        await self.until(until)
        return self._take()

    async def interrupt(self):
        await self._begin(script.STORY)
        await self.until(frames.TTSAudioRawFrame)
        await self.worker.queue_frame(frames.InterruptionFrame())
        await self.until(frames.InterruptionFrame)
        return self._take()

    async def _begin(self, text):
        pieces = map(frames.LLMTextFrame, tokens(text))
        await self.worker.queue_frames([frames.LLMFullResponseStartFrame(), *pieces])

    def _take(self):
        turn, self.turn = self.turn, Turn()
        turn.facts["sockets"] = self.num_sockets
        return turn

    async def _note_error(self, worker, frame):
        self.turn.errors.append(frame.error)
        self._seen.put_nowait(frame)

    async def _note_socket(self, tts):
        self.num_sockets += 1


@contextlib.asynccontextmanager
async def running(tts):
    bot, runner = Bot(tts), WorkerRunner(handle_sigint=False)
    await runner.add_workers(bot.worker)
    task = asyncio.create_task(runner.run())
    try:
        yield bot
    finally:
        await bot.worker.cancel()
        await task


async def scenarios(server):
    def cartesia(key, **options):
        url, settings = f"{server.ws_url}/tts/websocket", CartesiaTTSService.Settings(voice="alloy")
        return running(CartesiaTTSService(url=url, api_key=key, settings=settings, **options))

    def openai(key):
        return running(OpenAITTSService(base_url=f"{server.url}/v1", api_key=key))

    async with cartesia(server.key) as bot:
        yield "pair", await bot.say(" ".join(script.PAIR))  # Pipecat drops the space.
        yield "emoji", await bot.say(script.EMOJI)
        yield "price", await bot.say(script.PRICE)
    async with cartesia(server.key, text_aggregation_mode=TextAggregationMode.TOKEN) as bot:
        yield "tokens", await bot.say(SENTENCE)
    async with cartesia(server.single_key, max_consecutive_zero_audio_contexts=0) as bot:
        async with server.full():
            for _ in range(3):  # Without that option, Pipecat would never speak after these.
                refused = await bot.say(SENTENCE)
        yield "overload", refused
        yield "after overload", await bot.say(SENTENCE)
        # With this key, the next turn is admitted only if the cancel has freed the stream.
        yield "interrupted", await bot.interrupt()
        yield "after interruption", await bot.say(SENTENCE)
    async with cartesia(script.WRONG_KEY) as bot:
        yield "wrong key", await bot.say(SENTENCE, until=frames.ErrorFrame)
    async with openai(server.key) as bot:
        yield "openai", await bot.say(SENTENCE, until=frames.TTSTextFrame)
    async with openai(script.WRONG_KEY) as bot:
        yield "openai wrong key", await bot.say(SENTENCE, until=frames.ErrorFrame)


script.record(scenarios)
