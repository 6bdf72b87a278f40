"""A Pipecat pipeline that speaks into pipecat.wav, and prints each word."""

import asyncio
import os
import wave

from pipecat.frames.frames import EndFrame, TTSAudioRawFrame, TTSSpeakFrame, TTSTextFrame
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.services.cartesia.tts import CartesiaTTSService
from pipecat.workers.runner import WorkerRunner

URL = os.environ.get("FIRSTWORD_URL", "http://127.0.0.1:8000")
KEY = os.environ.get("FIRSTWORD_API_KEY", "none")
RATE = 24_000


class Recorder(FrameProcessor):
    """Stands where a bot has `transport.output()`."""

    def __init__(self, file):
        super().__init__()
        self._file = file

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if isinstance(frame, TTSAudioRawFrame):
            self._file.writeframes(frame.audio)
        elif isinstance(frame, TTSTextFrame):
            print(frame.text)
        await self.push_frame(frame, direction)


async def main(file):
    tts = CartesiaTTSService(
        url=URL.replace("http", "ws", 1) + "/tts/websocket",
        api_key=KEY,
        settings=CartesiaTTSService.Settings(voice="alloy"),  # An alias of the default voice.
        # Otherwise three turns refused in a row, under overload, silence the bot for good.
        max_consecutive_zero_audio_contexts=0,
    )
    params = PipelineParams(audio_out_sample_rate=RATE)
    worker = PipelineWorker(Pipeline([tts, Recorder(file)]), params=params)
    await worker.queue_frames([TTSSpeakFrame("How can I help you this morning?"), EndFrame()])
    runner = WorkerRunner()
    await runner.add_workers(worker)
    await runner.run()


with wave.open("pipecat.wav", "wb") as file:
    file.setparams((1, 2, RATE, 0, "NONE", ""))
    asyncio.run(main(file))
