"""firstword serve"""

import contextlib
import time
from pathlib import Path

import click

from serve_app.cli.common import announce, cluster_options, read_settings


@click.command()
@cluster_options
@click.option("--ray-address", help="Deploy on this Ray cluster, not an embedded one.")
def serve(
    models: tuple[str, ...],
    config: Path | None,
    assignments: tuple[str, ...],
    ray_address: str | None,
    **flags: str | int | None,
) -> None:
    """Run the cluster until Ctrl-C, or drain it on SIGTERM. The first model is the default."""
    from serve_app.deploy.cluster import run_cluster

    settings = read_settings(config, assignments, models, **flags)
    with contextlib.suppress(KeyboardInterrupt), run_cluster(settings, ray_address, show_logs=True):
        announce(settings)
        while True:
            time.sleep(1)
