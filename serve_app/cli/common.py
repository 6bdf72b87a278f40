"""Options and helpers that several commands share. Heavy imports wait until they are needed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click

from firstword import Client
from serve_app.config import Settings, load_settings

Command = TypeVar("Command", bound=Callable[..., Any])


def settings_options(command: Command) -> Command:
    with_config = click.option(
        "--config", type=click.Path(path_type=Path), metavar="FILE", help="A YAML file of settings."
    )
    with_set = click.option(
        "--set", "assignments", multiple=True, metavar="KEY=VALUE", help="One setting; repeatable."
    )
    return with_config(with_set(command))


def read_settings(
    config: Path | None, assignments: Sequence[str], models: Sequence[str] = (), **flags: Any
) -> Settings:
    """A model named on the command line keeps what the config says about it."""
    settings = load_settings(config, assignments, flags)
    if not models:
        return settings
    known = {key: model for model in settings.models for key in (model.source, model.name)}
    chosen = [known.get(name, name) for name in models]
    return load_settings(config, assignments, flags | {"models": chosen})


@contextmanager
def private_cluster(settings: Settings) -> Iterator[Client]:
    """A cluster for one command, on ports that nobody is using."""
    from serve_app.api.ports import free_ports
    from serve_app.deploy.cluster import run_cluster

    grpc_port, http_port = free_ports(2)
    own = {"host": "127.0.0.1", "grpc_port": grpc_port, "http_port": http_port}
    with run_cluster(settings.model_copy(update=own)), Client(f"127.0.0.1:{grpc_port}") as client:
        client.voices()  # Connects, so that the first utterance is not charged for it.
        yield client


def print_table(rows: Sequence[Sequence[object]]) -> None:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (str(cell).ljust(width) for cell, width in zip(row, widths, strict=True))
        click.echo("  ".join(cells).rstrip())
