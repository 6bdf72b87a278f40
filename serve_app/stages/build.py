"""Loads one stage of one model, ready to serve."""

import logging
import time
from functools import partial

from serve_app.config import Stage
from serve_app.models.base import EngineOptions, ModelCard
from serve_app.models.registry import locate
from serve_app.models.revisions import unpin
from serve_app.stages.runner import StageRunner
from serve_app.stages.scheduler import scheduler_for
from serve_app.stages.warm_up import tune, warm_up
from serve_app.telemetry.logs import log
from serve_app.text.chunker import Chunker
from serve_app.text.chunks import Chunk

_TEXT = "The first few words come at once, and the rest follow."


def build_runner(source: str, card: ModelCard, stage: Stage, options: EngineOptions) -> StageRunner:
    # Serve gives up for good on a replica that fails to start, so an outage must not end it.
    family, path = locate(*unpin(source), is_patient=True)
    log(logging.INFO, "loading the model", source=source)
    engine = (family.load_lm if stage == "lm" else family.load_decoder)(path, options)
    scheduler = scheduler_for(stage, card.decoder)
    chunker = Chunker(card.text_mode.chunking, segment_s=30)
    text = [item for item in chunker.push(_TEXT) + chunker.flush() if isinstance(item, Chunk)]
    costs = tune(engine, card, scheduler, text, options)
    self_test = partial(warm_up, engine, card, scheduler, text)
    cpu_clock = None if options.gpu_share else time.process_time
    return StageRunner(
        engine,
        scheduler,
        card.frame_s,
        time.monotonic,
        costs,
        self_test,
        cpu_clock,
        options.max_step_s,
    )
