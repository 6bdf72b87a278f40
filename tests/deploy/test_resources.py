from dataclasses import replace

import pytest

from serve_app.config import Settings
from serve_app.deploy.resources import check_gpus, plan_stages
from serve_app.errors import SetupError
from serve_app.models.catalog import Model
from tests.support.fakes import CARD


def plan(cores, has_gpu=False, can_use_gpu=True, **values):
    settings = Settings(**values)
    model = Model(settings.models[0], replace(CARD, can_use_gpu=can_use_gpu), None, None)
    return plan_stages(settings, [model], cores, has_gpu)


@pytest.mark.parametrize(
    ("cores", "values", "threads"),
    [
        (1, {}, [1, 1]),
        (8, {}, [4, 4]),
        (128, {}, [8, 8]),
        (None, {}, [1, 1]),
        (8, {"decoder": {"min_replicas": 3}}, [2, 2]),
        (8, {"lm": {"cpus": 6}}, [6, 2]),
        (2, {"lm": {"cpus": 16}, "decoder": {"cpus": 0.5}}, [2, 1]),
    ],
)
def test_threads_follow_the_cpu_allowance(cores, values, threads):
    assert [stage.options.threads for stage in plan(cores, **values)] == threads


def test_both_stages_share_one_gpu_by_default():
    check_gpus(plan(4, has_gpu=True), 1)
    assert [stage.options.gpu_share for stage in plan(4, has_gpu=True)] == [0.7, 0.3]
    assert [stage.options.gpu_share for stage in plan(4)] == [0, 0]
    assert [stage.options.gpu_share for stage in plan(4, True, can_use_gpu=False)] == [0, 0]


def test_shares_that_do_not_fit_are_an_error_and_not_a_hang():
    with pytest.raises(SetupError, match="do not fit"):
        check_gpus(plan(4, has_gpu=True, decoder={"min_replicas": 2}), 1)
