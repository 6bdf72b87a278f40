"""Options and helpers that several commands share. Heavy imports wait until they are needed."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import click

from firstword import Client
from serve_app.config import AuthSettings, Settings, TlsSettings
from serve_app.config_loader import check_settings, load_settings, warn_if_open

Command = TypeVar("Command", bound=Callable[..., Any])


def settings_options(command: Command) -> Command:
    with_config = click.option(
        "--config", type=click.Path(path_type=Path), metavar="FILE", help="A YAML file of settings."
    )
    with_set = click.option(
        "--set", "assignments", multiple=True, metavar="KEY=VALUE", help="One setting; repeatable."
    )
    return with_config(with_set(command))


def cluster_options(command: Command) -> Command:
    options = [
        click.option("--model", "models", multiple=True, metavar="NAME_OR_DIR", help="Repeatable."),
        settings_options,
        click.option("--host", help="Address of the public ports.  [default: 127.0.0.1]"),
        click.option("--grpc-port", type=int, help="[default: 50051]"),
        click.option("--http-port", type=int, help="[default: 8000]"),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@dataclass(frozen=True)
class Server:
    address: str | None
    options: dict[str, Any]

    def client(self, address: str) -> Client:
        try:
            return Client(address, **self.options)
        except ValueError as error:
            raise click.ClickException(str(error)) from None


api_key_option = click.option(
    "--api-key", envvar="FIRSTWORD_API_KEY", show_envvar=True, metavar="KEY"
)
ca_file_option = click.option(
    "--ca-file", type=click.Path(exists=True, dir_okay=False), help="Use TLS, and trust this CA."
)


def server_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command a `server: Server`."""

    @click.option("--server", metavar="HOST:PORT", help="Use this running cluster.")
    @api_key_option
    @click.option("--tls", is_flag=True, help="Use TLS.")
    @ca_file_option
    @click.option("--tls-server-name", help="Use TLS, and expect this name in the certificate.")
    @functools.wraps(command)
    def run(server: str | None, **rest: Any) -> None:
        names = ("api_key", "tls", "ca_file", "tls_server_name")
        options = {name: rest.pop(name) for name in names}
        command(server=Server(server, options), **rest)

    return run


def read_settings(
    config: Path | None, assignments: Sequence[str], models: Sequence[str] = (), **flags: Any
) -> Settings:
    """A model named on the command line keeps what the config says about it."""
    settings = load_settings(config, assignments, flags)
    if not models:
        return settings
    known = {key: model for model in settings.models for key in (model.source, model.name)}
    chosen = [known.get(name, name) for name in models]
    return check_settings(dict(settings) | {"models": chosen})


@contextmanager
def private_cluster(settings: Settings) -> Iterator[Client]:
    """A cluster for one command, on ports that nobody is using."""
    from serve_app.api.ports import free_ports
    from serve_app.deploy.cluster import run_cluster

    grpc_port, http_port = free_ports(2)
    own: dict[str, Any] = {"host": "127.0.0.1", "grpc_port": grpc_port, "http_port": http_port}
    own |= {"auth": AuthSettings(), "tls": TlsSettings()}
    with run_cluster(settings.model_copy(update=own)), Client(f"127.0.0.1:{grpc_port}") as client:
        client.voices()  # Connects, so that the first utterance is not charged for it.
        yield client


@contextmanager
def connect(
    server: Server, model: str | None, config: Path | None, assignments: Sequence[str]
) -> Iterator[tuple[Client, str | None]]:
    """A client of `server`, or else of a private cluster, and the model to ask it for."""
    if not server.address:
        with private_cluster(read_settings(config, assignments, [model] if model else [])) as own:
            yield own, None
    elif config or assignments:
        raise click.UsageError("--config and --set cannot change a running --server")
    else:
        with server.client(server.address) as client:
            yield client, model


def announce(settings: Settings) -> None:
    from serve_app.stages.wire import join_address

    grpc_address = join_address(settings.host, settings.grpc_port)
    scheme = "https" if settings.tls.cert_file else "http"
    url = f"{scheme}://{join_address(settings.host, settings.http_port)}"
    warn_if_open(settings)
    click.echo(f"Firstword is ready: gRPC on {grpc_address}, HTTP on {url}")


def print_table(rows: Sequence[Sequence[object]]) -> None:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (str(cell).ljust(width) for cell, width in zip(row, widths, strict=True))
        click.echo("  ".join(cells).rstrip())
