"""firstword pull"""

import click

from serve_app.cli.common import read_settings
from serve_app.config_loader import check_settings


@click.command()
@click.argument("model")
@click.option("--revision", help="A commit, tag or branch.  [default: main]")
def pull(model: str, revision: str | None) -> None:
    """Fetch MODEL into the Hugging Face cache, for use with no network, and check its files."""
    from serve_app.models.catalog import open_models

    (wanted,) = read_settings(None, (), [model]).models
    if revision is not None:
        (wanted,) = check_settings({"models": [dict(wanted) | {"revision": revision}]}).models
    pulled, *_ = open_models([wanted])
    click.echo(f"{pulled.card.name} is at {pulled.path}")
