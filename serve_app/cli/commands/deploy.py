"""firstword deploy"""

from pathlib import Path

import click

from serve_app.cli.common import announce, cluster_options, read_settings


@click.command()
@cluster_options
@click.option("--ray-address", required=True, help="The Ray cluster to deploy on.")
def deploy(
    models: tuple[str, ...],
    config: Path | None,
    assignments: tuple[str, ...],
    ray_address: str,
    **flags: str | int | None,
) -> None:
    """Start or update Firstword on a Ray cluster, and leave it running. Open calls finish."""
    from serve_app.deploy.cluster import deploy_on

    settings = read_settings(config, assignments, models, **flags)
    deploy_on(ray_address, settings)
    announce(settings)
