"""A silence of mute frames, longer than the LM's credit, behind the real router."""

import numpy as np
import pytest

from serve_app.config import STAGES
from serve_app.gpu_check.families.cosyvoice_decoder import load_decoder
from serve_app.models.base import EngineOptions, Input, ModelCard, Output, StreamSpec
from serve_app.models.cosyvoice.decoder.shape import MUTE, SHAPES
from tests.support import fakes
from tests.support.engines import run, snr_db
from tests.support.hearing import hear
from tests.support.rig import UNHURRIED, family_cluster

CARD = ModelCard(
    "mute", 24_000, 960, 2, {"default": "en"}, ("en",), decoder=SHAPES[3], has_mute_frames=True
)
FRAMES = np.array([*range(100, 120), *[MUTE | 2] * 300, *range(200, 225)], "<u2")


class ScriptedLm(fakes.WholeTextLm):
    def step(self, batch):
        results = {}
        for stream, most in batch.items():
            start = getattr(stream, "position", stream.spec.num_done_frames)
            stream.position = start + len(frames := FRAMES[start : start + most])
            results[stream] = Output(frames, len(frames), stream.position == len(FRAMES))
        return results


@pytest.fixture(scope="module")
def decoder():
    return load_decoder(3, is_tiny=True, options=EngineOptions(max_streams=2))


async def test_it_neither_stalls_nor_moves_the_place_to_resume_at(decoder, monkeypatch):
    expected = run(decoder, StreamSpec("default", "en"), [Input((), FRAMES.tobytes(), True)])
    assert len(expected) == 45 * 960
    steps, step = iter(range(10_000)), decoder.step

    def fail_after_the_silence(batch):
        if next(steps) == 2:
            raise RuntimeError("a fault")
        return step(batch)

    engines = dict(zip(STAGES, (ScriptedLm(), decoder), strict=True))
    async with family_cluster(CARD, engines, **UNHURRIED) as rig:
        undisturbed = await hear(rig, "Hello.")
        monkeypatch.setattr(decoder, "step", fail_after_the_silence)
        resumed = await hear(rig, "Hello.")
    assert len(undisturbed.samples) == len(expected) and resumed.events[-1].done.failovers == 1
    assert snr_db(resumed.samples, undisturbed.samples) > 60
