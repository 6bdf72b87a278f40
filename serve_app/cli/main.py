"""The entry point. Every expected failure leaves as one line on standard error."""

import os
import sys

# Before gRPC loads: its own log lines would bury ours.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

import click

from firstword import FirstwordError
from serve_app.cli.commands.bench import bench
from serve_app.cli.commands.deploy import deploy
from serve_app.cli.commands.detect import detect
from serve_app.cli.commands.keys import keys
from serve_app.cli.commands.normalize import normalize
from serve_app.cli.commands.phrases import phrases
from serve_app.cli.commands.pull import pull
from serve_app.cli.commands.rollout import rollout
from serve_app.cli.commands.say import say
from serve_app.cli.commands.serve import serve
from serve_app.cli.commands.status import status
from serve_app.cli.commands.verify import verify
from serve_app.cli.commands.voices import voices
from serve_app.errors import SetupError, first_line


@click.group(
    commands=[
        serve,
        deploy,
        say,
        status,
        voices,
        pull,
        verify,
        bench,
        rollout,
        keys,
        phrases,
        normalize,
        detect,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="firstword")
def cli() -> None:
    """Streaming text to speech."""


def main() -> None:
    try:
        sys.exit(cli.main(prog_name="firstword", standalone_mode=False))
    except click.Abort:
        sys.exit(130)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        click.echo(f"firstword: {error.format_message()}", err=True)
        sys.exit(error.exit_code)
    except (SetupError, FirstwordError) as error:
        sys.exit(f"firstword: {first_line(error)}")
