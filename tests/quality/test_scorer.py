import asyncio

import numpy as np
import pytest
from piper import PiperVoice, SynthesisConfig

from serve_app.quality.measures import Clip, measure
from serve_app.quality.scorer import Scorer
from serve_app.verify.sentences import SENTENCES
from tests.support.downloads import piper_voice
from tests.support.fakes import until

TONE = (0.1 * np.sqrt(2) * np.sin(np.arange(8000) * np.pi / 10)).astype(np.float32)


def test_measures():
    score = measure(np.concatenate([TONE, 0 * TONE]), 8000, 3, 1)
    assert (score.attenuation_db, score.silence_ratio) == pytest.approx((20, 0.5), abs=0.01)
    assert not score.is_defective
    for samples, length_ratio in [
        (0 * TONE, 1),
        (np.clip(20 * TONE, -1, 1), 1),
        (TONE / 30, 1),
        (TONE, 3),
    ]:
        assert measure(samples, 8000, 3, length_ratio).is_defective


async def test_speech_scores_above_noisy_speech_and_a_dead_worker_is_no_harm(caplog):
    config = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    speech = next(
        iter(PiperVoice.load(piper_voice()).synthesize(SENTENCES[0], config))
    ).audio_float_array
    noise = np.random.default_rng(0).normal(0, 0.1, len(speech)).astype(np.float32)
    scorer, scores = Scorer(interval_s=0), []

    async def score(samples):
        clip = Clip(22_050)
        clip.add(samples)
        clip.expected_s = 4
        scorer.offer(clip, scores.append)
        scorer.offer(clip, scores.append)  # Dropped, since it is busy.
        await until(scorer._scoring.done, 120)

    await score(speech / 2)
    await score(speech / 2 + noise)
    clean, noisy = scores
    assert clean.mos > 3 > noisy.mos + 0.5 and not clean.is_defective
    scorer._process.kill()
    await asyncio.sleep(0.1)
    await score(speech)
    assert len(scores) == 2 and "scorer failed" in caplog.text
