"""Starts and stops the whole cluster, on an embedded Ray or on a running one."""

import contextlib
import logging
import math
import os
import re
import shutil
import signal
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import psutil

from serve_app.api.ports import listen
from serve_app.config import Settings
from serve_app.deploy import privacy
from serve_app.deploy.resources import StagePlan, check_gpus, plan_stages
from serve_app.errors import SetupError, first_line
from serve_app.models.catalog import Model, open_models

_OBJECT_STORE_BYTES = 80 * 1024 * 1024  # Ray's minimum; nothing of ours goes through it.
_LINK_TIMEOUT_S = 60
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def run_cluster(
    settings: Settings, ray_address: str | None = None, show_logs: bool = False
) -> Iterator[None]:
    """Enters once it can speak. On the main thread only: stop signals raise KeyboardInterrupt."""
    _interrupt_on_signals()
    if ray_address is None:
        for port in (settings.grpc_port, settings.http_port):
            listen(settings.host, port).close()
    models = open_models(settings.models)
    with ExitStack() as stack:
        if ray_address is None:
            plans = _start_ray(stack, settings, models, show_logs)
        else:
            plans = _join_ray(stack, settings, models, ray_address, show_logs)
        _deploy(settings, plans)
        yield


def _start_ray(
    stack: ExitStack, settings: Settings, models: Sequence[Model], show_logs: bool
) -> list[StagePlan]:
    for model in models:
        model.family.check_installed()
    privacy.confine_ray()
    import ray
    from ray._private.accelerators import NvidiaGPUAcceleratorManager as Gpus
    from ray._private.utils import get_num_cpus

    cores = min(get_num_cpus(), _num_allowed_cores())  # The first knows a container's quota.
    visible = Gpus.get_current_process_visible_accelerator_ids()
    num_gpus = Gpus.get_current_node_num_accelerators()
    num_gpus = num_gpus if visible is None else min(num_gpus, len(visible))
    plans = plan_stages(settings, models, cores, has_gpu=num_gpus > 0)
    check_gpus(plans, num_gpus)

    # Not under TMPDIR: Ray puts sockets here, and their paths must be short.
    scratch = tempfile.mkdtemp(prefix="firstword-", dir="/tmp")
    stack.callback(_stop_ray, scratch, set(psutil.Process().children(recursive=True)))
    with _signals_deferred():
        ray.init(
            address="local",
            # Ray's CPUs only count places, so a small machine still runs every replica.
            num_cpus=math.ceil(sum(plan.cpus * plan.replicas for plan in plans)),
            num_gpus=num_gpus,
            include_dashboard=False,
            object_store_memory=_OBJECT_STORE_BYTES,
            runtime_env={"worker_process_setup_hook": privacy.WORKER_HOOK},
            logging_level=logging.ERROR,
            log_to_driver=show_logs,
            _temp_dir=scratch,
        )
    return plans


def _join_ray(
    stack: ExitStack, settings: Settings, models: Sequence[Model], address: str, show_logs: bool
) -> list[StagePlan]:
    import ray
    from ray import serve

    from serve_app.deploy.app import APP_NAME

    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=show_logs)
    except (OSError, ValueError, RuntimeError) as error:
        raise SetupError(f"cannot join Ray at {address}: {first_line(error)}") from None
    _interrupt_on_signals()
    stack.callback(ray.shutdown)
    if APP_NAME in serve.status().applications:
        raise SetupError(f"the Ray cluster at {address} already runs an application {APP_NAME}")
    stack.callback(serve.delete, APP_NAME)
    return plan_stages(settings, models, None, has_gpu="GPU" in ray.cluster_resources())


def _deploy(settings: Settings, plans: Sequence[StagePlan]) -> None:
    from ray import serve

    from serve_app.deploy.app import APP_NAME, build_app

    logging.getLogger("ray.serve").disabled = True
    serve.start(proxy_location="Disabled", logging_config={"log_level": "WARNING"})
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


def _stop_ray(scratch: str, not_ours: set[psutil.Process]) -> None:
    import ray

    with _signals_deferred():
        # Listed first: once their parents are gone, Ray's workers are no longer our descendants.
        processes = list(set(psutil.Process().children(recursive=True)) - not_ours)
        ray.shutdown()
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(processes, timeout=2)
        shutil.rmtree(scratch, ignore_errors=True)


def _num_allowed_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _interrupt_on_signals() -> None:
    for number in _STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, signal.default_int_handler)


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Interrupted while it starts or stops, Ray leaves processes behind."""
    received: list[int] = []
    for number in _STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, frame: received.append(number))
    try:
        yield
    finally:
        _interrupt_on_signals()  # Also takes SIGTERM back from ray.init.
    if received:
        raise KeyboardInterrupt
