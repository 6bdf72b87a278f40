"""Runs an engine once before it takes traffic, so that no listener pays for lazy set-up."""

from typing import Any

from serve_app.errors import RequestError, SetupError
from serve_app.models.base import Engine, Input, ModelCard, StreamSpec
from serve_app.text.chunker import Chunk

_NUM_FRAMES = 32
_STEP_FRAMES = (1, 2, 16)


def warm_up(engine: Engine[Any], card: ModelCard) -> None:
    voice, language = next(iter(card.voices.items()))
    stream = engine.open(StreamSpec(voice, language))
    # Each stage reads the part that is meant for it.
    chunk = Chunk("One, two, three.", ends_sentence=True)
    stream.push(Input([chunk], bytes(_NUM_FRAMES * card.frame_bytes), end=True))
    for num_frames in _STEP_FRAMES:
        result = engine.step({stream: num_frames})[stream]
        if isinstance(result, RequestError):
            raise SetupError(f"model {card.name} failed its warm-up: {result.message}")
        if result.finished:
            break
    engine.close(stream)
