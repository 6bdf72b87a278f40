"""Predicting only a frame's first codebooks."""

import asyncio
from contextlib import contextmanager
from unittest.mock import Mock

import click
import numpy as np
import pytest
import torch
from click.testing import CliRunner

from firstword import Client
from serve_app.cli.commands import verify
from serve_app.cli.commands.verify import _at_depths
from serve_app.config import Settings
from serve_app.deploy.resources import plan_stages
from serve_app.errors import SetupError
from serve_app.models.base import EngineOptions, Input, StreamSpec
from serve_app.models.catalog import open_models
from serve_app.models.qwen3 import family
from serve_app.models.qwen3.config import UNPREDICTED
from serve_app.text.chunks import Chunk
from serve_app.verify import whisper
from tests.support.engines import run
from tests.support.fakes import CARD
from tests.support.rig import UNHURRIED, family_cluster

SPEC, TEXT = StreamSpec("ryan", "en", seed=12), [Input([Chunk("Good morning to you.")], end=True)]


def load_lm(folder, depth):
    return family.load_lm(folder, EngineOptions(max_streams=1, backbone="torch", codebooks=depth))


@pytest.mark.parametrize("depth", [1, 8, 16])
def test_the_first_codes_stay_and_a_resume_gives_the_same_frames(checkpoints, depth):
    lm, full = (load_lm(checkpoints / "brief", own) for own in (depth, None))
    frames = run(lm, SPEC, TEXT)
    assert frames[0, :depth].tolist() == run(full, SPEC, TEXT)[0, :depth].tolist()
    assert (frames[:, :depth] >= 0).all() and (frames[:, depth:] == UNPREDICTED).all()
    resumed = StreamSpec("ryan", "en", seed=12, num_done_frames=3, done_frames=frames[:3].tobytes())
    np.testing.assert_array_equal(run(lm, resumed, TEXT), frames[3:])


def test_the_decoder_takes_an_unpredicted_code_as_a_vector_of_zeros(checkpoints, tmp_path):
    def decode(frames):
        return run(decoder, SPEC, [Input(frames=frames.astype("<i2").tobytes(), end=True)])

    decoder = family.load_decoder(checkpoints / "custom", EngineOptions(max_streams=1))
    frames = np.random.default_rng(0).integers(2048, size=(4, 16))
    shallow = decode(np.where(np.arange(16) < 8, frames, UNPREDICTED))
    assert np.abs(shallow - decode(frames)).max() > 1e-2
    with torch.inference_mode():
        table_of_rest = decoder.codec._layers[0]._groups[1][2]
        table_of_rest[7 * 2048 :] = 0
    np.testing.assert_allclose(shallow, decode(frames), atol=1e-6)


def test_the_setting_reaches_the_lm_and_is_bounded(checkpoints):
    def depths(settings):
        plans = plan_stages(settings, open_models(settings.models), None, False)
        return [plan.options.codebooks for plan in plans]

    settings = Settings(models=[str(checkpoints / "custom")], lm={"codebooks": 17})
    with pytest.raises(SetupError, match="lm.codebooks is over the 16 of model custom"):
        depths(settings)
    card = family.read_card(checkpoints / "custom")
    trials = _at_depths(settings, "16, 4", card)
    assert [depths(own) for own in trials.values()] == [[16, None], [4, None]]
    assert len(_at_depths(settings, "all", card)) == 16
    for listed, own, cause in (("0", card, "from 1 to 16"), ("8", CARD, "has no depth")):
        with pytest.raises(click.UsageError, match=cause):
            _at_depths(settings, listed, own)


async def test_verify_reports_each_depth_and_fails_random_weights(checkpoints, monkeypatch):
    @contextmanager
    def private_cluster(settings):
        depths.append(settings.models[0].lm.codebooks)
        with Client(rig.address) as client:
            yield client

    folder, depths = checkpoints / "brief", []
    monkeypatch.setattr(verify, "private_cluster", private_cluster)
    # Whisper itself runs in the test that passes a real voice.
    monkeypatch.setattr(whisper, "Whisper", lambda _: Mock(transcribe=lambda *_: "Noise."))
    decoder = family.load_decoder(folder, EngineOptions(max_streams=1))
    engines = {"lm": load_lm(folder, 2), "decoder": decoder}
    arguments = [str(folder), "--sentences=1", "--codebooks=16,2"]
    async with family_cluster(family.read_card(folder), engines, **UNHURRIED) as rig:
        result = await asyncio.to_thread(CliRunner().invoke, verify.verify, arguments)
    assert (result.exit_code, depths) == (1, [16, 2])
    assert "Verdict: FAIL\n  whole, depth 16: word error rate is over" in result.stdout
    assert "\npaused, depth 2 " in result.stdout
