"""firstword voices"""

import urllib.parse
from pathlib import Path
from typing import BinaryIO

import click

from firstword import FirstwordError
from firstword.v1 import speech_pb2 as pb
from serve_app.cli.common import (
    Server,
    api_key_option,
    print_table,
    read_settings,
    server_options,
    settings_options,
)
from serve_app.cli.http import call, url_options
from serve_app.config import Settings
from serve_app.errors import RequestError

_UPLOAD_S = 60


@click.group(invoke_without_command=True)
@server_options
@click.option("--model", "models", multiple=True, metavar="NAME_OR_DIR", help="Read this model.")
@settings_options
def voices(
    server: Server, models: tuple[str, ...], config: Path | None, assignments: tuple[str, ...]
) -> None:
    """List voices: those of the cluster on this machine, or else of the configured models."""
    context = click.get_current_context()
    if command := context.invoked_subcommand:
        sources = map(context.get_parameter_source, context.params)
        if click.core.ParameterSource.COMMANDLINE in sources:
            raise click.UsageError(
                f"options go after `{command}`, which finds the cluster by --url"
            )
        return
    if server.address:
        found = _ask(server, server.address)
    else:
        settings = read_settings(config, assignments, models)
        found = ([] if models or config else _ask_local(server, settings)) or _read(settings)
    rows = [(voice.name, voice.model, ", ".join(voice.languages)) for voice in found]
    print_table([("VOICE", "MODEL", "LANGUAGES"), *rows])


@voices.command()
@click.argument("name")
@click.argument("clip", type=click.File("rb"))
@click.option("--transcript", default="", metavar="TEXT", help="Exactly what the clip says.")
@click.option("--language", default="", metavar="TAG", help="For requests that name none.")
@url_options
@api_key_option
def add(
    name: str,
    clip: BinaryIO,
    transcript: str,
    language: str,
    url: str,
    ca_file: str | None,
    api_key: str | None,
) -> None:
    """Register the voice in CLIP, 1 to 30 s of speech, with a running cluster."""
    from serve_app.voices.clip import MAX_BYTES, check_size

    data = clip.read(MAX_BYTES + 1)
    try:
        check_size(len(data))
    except RequestError as error:
        raise click.ClickException(error.message) from None
    path = f"/v1/voices/{_escape(name)}?language={_escape(language)}"
    headers = {
        "Content-Type": "application/octet-stream",
        "Firstword-Transcript": _escape(transcript),
    }
    voice = call(url, ca_file, path, "voice", "PUT", api_key or "", data, headers, _UPLOAD_S)[
        "voice"
    ]
    how = "with its transcript" if voice["has_transcript"] else "with no transcript"
    click.echo(f"Registered {voice['name']}: {voice['seconds']:.1f} s, {how}.")


@voices.command()
@click.argument("name")
@url_options
@api_key_option
def remove(name: str, url: str, ca_file: str | None, api_key: str | None) -> None:
    """Delete a registered voice and its clip."""
    call(url, ca_file, f"/v1/voices/{_escape(name)}", "removed", "DELETE", api_key or "")
    click.echo(f"Removed {name}.")


def _escape(text: str) -> str:
    return urllib.parse.quote(text, safe="", errors="surrogateescape")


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
    from serve_app.routing.options import list_voices

    cards = [model.card for model in open_models(settings.models) if not model.canary]
    return [voice for card in cards for voice in list_voices(card)]
