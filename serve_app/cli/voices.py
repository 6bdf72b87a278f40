"""firstword voices"""

from pathlib import Path

import click

from firstword import FirstwordError
from firstword.v1 import speech_pb2 as pb
from serve_app.cli.common import (
    Server,
    print_table,
    read_settings,
    server_options,
    settings_options,
)
from serve_app.config import Settings


@click.command()
@server_options
@click.option("--model", "models", multiple=True, metavar="NAME_OR_DIR", help="Read this model.")
@settings_options
def voices(
    server: Server, models: tuple[str, ...], config: Path | None, assignments: tuple[str, ...]
) -> None:
    """List voices: those of the cluster on this machine, or else of the configured models."""
    if server.address:
        found = _ask(server, server.address)
    else:
        settings = read_settings(config, assignments, models)
        found = ([] if models or config else _ask_local(server, settings)) or _read(settings)
    rows = [(voice.name, voice.model, ", ".join(voice.languages)) for voice in found]
    print_table([("VOICE", "MODEL", "LANGUAGES"), *rows])


def _ask(server: Server, address: str) -> list[pb.Voice]:
    with server.client(address) as client:
        return client.voices(timeout_s=5)


def _ask_local(server: Server, settings: Settings) -> list[pb.Voice]:
    try:
        return _ask(server, f"127.0.0.1:{settings.grpc_port}")
    except FirstwordError:
        return []


def _read(settings: Settings) -> list[pb.Voice]:
    from serve_app.models.catalog import open_models
    from serve_app.router.router import list_voices

    cards = [model.card for model in open_models(settings.models) if not model.canary]
    return [voice for card in cards for voice in list_voices(card)]
