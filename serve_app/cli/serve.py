"""firstword serve"""

import contextlib
import time
from pathlib import Path

import click

from serve_app.cli.common import read_settings, settings_options


@click.command()
@click.option("--model", "models", multiple=True, metavar="NAME_OR_DIR", help="Repeatable.")
@settings_options
@click.option("--host", help="Address of the public ports.  [default: 127.0.0.1]")
@click.option("--grpc-port", type=int, help="[default: 50051]")
@click.option("--http-port", type=int, help="[default: 8000]")
@click.option("--ray-address", help="Deploy on this Ray cluster, not an embedded one.")
def serve(
    models: tuple[str, ...],
    config: Path | None,
    assignments: tuple[str, ...],
    ray_address: str | None,
    **flags: str | int | None,
) -> None:
    """Run the cluster until Ctrl-C. The first model is the default."""
    from serve_app.deploy.cluster import run_cluster
    from serve_app.stages.wire import join_address

    settings = read_settings(config, assignments, models, **flags)
    with contextlib.suppress(KeyboardInterrupt), run_cluster(settings, ray_address, show_logs=True):
        grpc_address = join_address(settings.host, settings.grpc_port)
        http_address = join_address(settings.host, settings.http_port)
        click.echo(f"Firstword is ready: gRPC on {grpc_address}, HTTP on http://{http_address}")
        while True:
            time.sleep(1)
