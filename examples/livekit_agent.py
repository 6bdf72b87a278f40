"""A LiveKit agent that speaks into livekit.wav. It needs no room."""

import asyncio
import os
import wave

from livekit.agents import Agent, AgentSession, utils
from livekit.agents.voice.io import AudioOutput, AudioOutputCapabilities
from livekit.plugins import cartesia

URL = os.environ.get("FIRSTWORD_URL", "http://127.0.0.1:8000")
KEY = os.environ.get("FIRSTWORD_API_KEY", "none")
RATE = 24_000


class Recorder(AudioOutput):
    """Stands where an agent has its room."""

    def __init__(self, file):
        abilities = AudioOutputCapabilities(pause=False)
        super().__init__(label="file", capabilities=abilities, sample_rate=RATE)
        self._file = file

    async def capture_frame(self, frame):
        await super().capture_frame(frame)
        self._file.writeframes(frame.data)

    def flush(self):
        super().flush()
        self.on_playback_finished(playback_position=self._file.tell() / RATE, interrupted=False)

    def clear_buffer(self):
        pass


async def main(file):
    async with utils.http_context.open():  # LiveKit's worker does this for an agent that it runs.
        tts = cartesia.TTS(base_url=URL, api_key=KEY)
        # This agent does not listen, so it needs no voice or turn detector.
        session = AgentSession(tts=tts, vad=None, turn_handling={"turn_detection": "manual"})
        session.output.audio = Recorder(file)
        await session.start(Agent(instructions="Greet the caller."))
        await session.say("How can I help you this morning?")
        await session.aclose()
        await tts.aclose()


with wave.open("livekit.wav", "wb") as file:
    file.setparams((1, 2, RATE, 0, "NONE", ""))
    asyncio.run(main(file))
