"""Starts and stops the whole cluster, on an embedded Ray or on a running one."""

import contextlib
import logging
import math
import os
import re
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from serve_app.api.ports import reserve
from serve_app.api.tls import watch_certificate
from serve_app.config import STAGES, Settings
from serve_app.deploy import privacy
from serve_app.deploy.resources import StagePlan, check_gpus, num_allowed_cores, plan_stages
from serve_app.deploy.scratch import check_room, scratch_folder
from serve_app.deploy.signals import (
    Terminated,
    interrupt_on_signals,
    interrupted_by,
    signals_deferred,
)
from serve_app.errors import SetupError, first_line
from serve_app.models.catalog import Model, canaries_of, open_models
from serve_app.routing.router import Router

_OBJECT_STORE_BYTES = 80 * 1024 * 1024  # Ray's minimum; nothing of ours goes through it.
_LINK_TIMEOUT_S = 60
_POLL_S = 0.1
_CONTROLLER_LAG_S = 3
_AMPLE = 10_000
_VITAL_PROCESSES = ("gcs_server", "raylet")


@contextmanager
def run_cluster(
    settings: Settings, ray_address: str | None = None, show_logs: bool = False
) -> Iterator[None]:
    """Enters once it can speak. On the main thread only: stop signals raise KeyboardInterrupt.

    The death of an embedded Ray raises SetupError.
    """
    interrupt_on_signals()
    os.environ.update(RAY_DISABLE_WORKER_LOG_PREFIX="1", RAY_DEDUP_LOGS="0")  # Lines stay JSON.
    with ExitStack() as stack:
        if ray_address is None:
            check_room()
            for port in (settings.grpc_port, settings.http_port):
                stack.enter_context(reserve(settings.host, port))
        models = _open_and_check(settings)
        if ray_address is None:
            plans = _start_ray(stack, settings, models, show_logs)
        else:
            plans = _join_ray(stack, settings, models, ray_address, show_logs)
            if _is_deployed():
                raise SetupError(
                    f"the Ray cluster at {ray_address} already runs Firstword; "
                    "`firstword deploy` updates it"
                )
            stack.callback(_drain, settings)
        is_up = False
        try:
            with interrupted_by(_find_dead_ray):
                _deploy(settings, plans)
                is_up = True
                yield
        except Terminated:
            if is_up and ray_address is None:
                _drain(settings)
            raise


def deploy_on(ray_address: str, settings: Settings) -> None:
    """Returns once it can speak, and leaves it running."""
    models = _open_and_check(settings)
    with ExitStack() as stack:
        _deploy(settings, _join_ray(stack, settings, models, ray_address, show_logs=False))


def _open_and_check(settings: Settings) -> list[Model]:
    """Reads all that the replicas will read, so that a bad file is reported at once."""
    watch_certificate(settings.tls)
    models = open_models(settings.models)
    Router(settings, [model.card for model in models], canaries_of(models))
    return models


def _start_ray(
    stack: ExitStack, settings: Settings, models: Sequence[Model], show_logs: bool
) -> list[StagePlan]:
    for model in models:
        model.family.check_installed()
    privacy.confine_ray()
    os.environ["RAY_SERVE_FORCE_STOP_UNHEALTHY_REPLICAS"] = "1"  # A frozen one cannot drain.
    os.environ.update(RAY_worker_niceness="0")  # At Ray's 15, any other process goes before speech.
    # Workers that Ray starts ahead of time lack our set-up hook, so none would ever be used.
    os.environ.update(RAY_enable_worker_prestart="0", RAY_prestart_worker_first_driver="0")
    import ray
    from ray._private.accelerators import NvidiaGPUAcceleratorManager as Gpus

    visible = Gpus.get_current_process_visible_accelerator_ids()
    num_gpus = Gpus.get_current_node_num_accelerators()
    num_gpus = num_gpus if visible is None else min(num_gpus, len(visible))
    plans = plan_stages(settings, models, num_allowed_cores(), has_gpu=num_gpus > 0)
    check_gpus(plans, num_gpus)

    # Ray's handlers of SIGTERM would exit, or abort 3 s later, in the middle of its start.
    ray._private.ray_constants.RAY_DISABLE_FAILURE_SIGNAL_HANDLER = True
    ray._private.utils.set_sigterm_handler = lambda handler: None
    with signals_deferred():
        stack.callback(_stop_ray, leftovers := ExitStack())
        scratch = leftovers.enter_context(scratch_folder())
        ray.init(
            address="local",
            # Ray's CPUs only count places, so a small machine still runs every replica.
            # Twice over, so that a replacement does not wait for a replica that is draining.
            num_cpus=2 * math.ceil(sum(plan.cpus * plan.max_replicas for plan in plans)),
            resources=dict.fromkeys(_ray_resources(settings), _AMPLE),
            num_gpus=num_gpus,
            include_dashboard=False,
            object_store_memory=_OBJECT_STORE_BYTES,
            runtime_env={"worker_process_setup_hook": privacy.WORKER_HOOK},
            logging_level=logging.ERROR,
            log_to_driver=show_logs,
            _temp_dir=scratch,
        )
    return plans


def _ray_resources(settings: Settings) -> set[str]:
    stages = [settings.stage(model, stage) for model in settings.models for stage in STAGES]
    names = [settings.router.ray_resource, *(stage.ray_resource for stage in stages)]
    return {name for name in names if name}


def _join_ray(
    stack: ExitStack, settings: Settings, models: Sequence[Model], address: str, show_logs: bool
) -> list[StagePlan]:
    import ray

    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=show_logs)
    except (OSError, ValueError, RuntimeError) as error:
        raise SetupError(f"cannot join Ray at {address}: {first_line(error)}") from None
    interrupt_on_signals()
    stack.callback(ray.shutdown)
    return plan_stages(settings, models, None, has_gpu="GPU" in ray.cluster_resources())


def _is_deployed() -> bool:
    from ray import serve

    from serve_app.deploy.app import APP_NAME

    return APP_NAME in serve.status().applications


def _drain(settings: Settings) -> None:
    """Deletes the application, whose replicas let their open utterances finish."""
    from ray import serve
    from ray._private import worker

    from serve_app.deploy.app import APP_NAME, longest_stop_s

    def delete() -> None:
        with contextlib.suppress(Exception):  # With Ray gone there is nothing left to wait for.
            serve.delete(APP_NAME, _blocking=False)
            while _is_deployed():
                time.sleep(_POLL_S)

    # On a thread: if the signal reached Ray's own processes too, these calls would hang.
    deleting = threading.Thread(target=delete, daemon=True)
    deleting.start()
    deadline = time.monotonic() + longest_stop_s(settings) + _CONTROLLER_LAG_S
    while deleting.is_alive() and time.monotonic() < deadline:
        if not worker._global_node.remaining_processes_alive():
            return
        deleting.join(_POLL_S)


def _deploy(settings: Settings, plans: Sequence[StagePlan]) -> None:
    from ray import serve

    from serve_app.deploy.app import APP_NAME, build_app

    logging.getLogger("ray.serve").disabled = True
    serve.start(
        proxy_location="Disabled", logging_config={"log_level": "WARNING", "encoding": "JSON"}
    )
    try:
        router = serve.run(build_app(settings, plans), name=APP_NAME, route_prefix=None)
    except RuntimeError as error:
        application = serve.status().applications.get(APP_NAME)
        for name, deployment in application.deployments.items() if application else ():
            if cause := _root_cause(deployment.message):
                raise SetupError(f"{name} could not start: {cause}") from None
        raise SetupError(first_line(error)) from None
    try:
        router.broadcast("wait_until_ready").results(timeout_s=_LINK_TIMEOUT_S)
    except TimeoutError:
        raise SetupError("the routers cannot reach the stage replicas' ports") from None


def _root_cause(message: str) -> str:
    """Serve's message holds the replica's whole traceback."""
    causes = re.findall(r"^[\w.]+: .+", message, re.MULTILINE)
    return causes[-1].removeprefix(f"{SetupError.__module__}.SetupError: ") if causes else ""


def _find_dead_ray() -> str | None:
    """Ray restarts neither process, and without them no replica is replaced."""
    from ray._private import worker

    dead = dict(worker._global_node.dead_processes())  # Only those that we started.
    for name in _VITAL_PROCESSES:
        if process := dead.get(name):
            code = process.returncode
            how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            return f"the cluster has stopped, because Ray's {name} process died ({how})"
    return None


def _stop_ray(leftovers: ExitStack) -> None:
    import ray

    with signals_deferred(), leftovers:
        ray.shutdown()
