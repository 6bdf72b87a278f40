from dataclasses import replace

import numpy as np
import pytest

from serve_app.bench.workload import Workload

TRACED = Workload(rate=50, duration_s=40, tokens_per_s=50, cancel_share=0.25, sentences=3)


def plan(workload):
    return workload.arrivals_s(), [workload.prompt(number) for number in range(200)]


def test_the_seed_decides_everything_and_options_do_not_disturb_each_other():
    (arrivals, prompts), (other_arrivals, other_scripts) = (
        plan(TRACED),
        plan(replace(TRACED, seed=1)),
    )
    assert (arrivals, prompts) == plan(TRACED)
    assert arrivals != other_arrivals and prompts != other_scripts
    whole_arrivals, whole = plan(replace(TRACED, tokens_per_s=None, cancel_share=0))
    assert (whole_arrivals, [s.text for s in whole]) == (arrivals, [s.text for s in prompts])


def test_arrivals_tokens_stalls_and_cancels_come_as_often_as_asked():
    arrivals, prompts = plan(TRACED)
    assert max(arrivals) < 40
    assert (np.diff(arrivals).mean(), np.diff(arrivals).std()) == pytest.approx((0.02, 0.02), 0.1)
    waits = np.concatenate([np.diff([at for at, _ in prompt.pieces]) for prompt in prompts])
    assert (np.median(waits), np.mean(waits > 0.2)) == pytest.approx((0.02, 0.02), 0.2)
    assert 35 < sum(prompt.cancel_after_s is not None for prompt in prompts) < 65


def test_a_traced_sentence_is_sent_when_the_next_token_shows_that_it_ended():
    workload = Workload(texts=["It is 3.5 now. Go!"], tokens_per_s=20)
    prompt = workload.prompt(0)
    times = {piece: at for at, piece in prompt.pieces}
    assert prompt.sentences() == ((times[" Go"], "It is 3.5 now."), (times["!"], "Go!"))
    assert len(replace(workload, tokens_per_s=None).prompt(0).sentences()) == 1
