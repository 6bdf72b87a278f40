"""firstword pull"""

import click

from serve_app.cli.common import read_settings


@click.command()
@click.argument("model")
def pull(model: str) -> None:
    """Fetch MODEL into the Hugging Face cache, for use with no network, and check its files."""
    from serve_app.models.catalog import open_models

    pulled, *_ = open_models(read_settings(None, (), [model]).models)
    click.echo(f"{pulled.card.name} is at {pulled.path}")
