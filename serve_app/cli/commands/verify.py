"""firstword verify"""

from pathlib import Path

import click

from serve_app.cli.common import print_table, private_cluster, read_settings, settings_options
from serve_app.verify.sentences import SENTENCES


@click.command()
@click.argument("model")
@click.option("--voice", help="[default: the model's own]")
@click.option("--style", help="An instruction, for a model that takes one.")
@click.option("--sentences", default=12, show_default=True, type=click.IntRange(1, len(SENTENCES)))
@click.option("--whisper", default="openai/whisper-small", show_default=True, metavar="NAME_OR_DIR")
@settings_options
def verify(
    model: str,
    voice: str | None,
    style: str | None,
    sentences: int,
    whisper: str,
    config: Path | None,
    assignments: tuple[str, ...],
) -> None:
    """Check MODEL's English speech and its speed on this machine. Exits with 1 if it fails."""
    from serve_app.models.catalog import open_models
    from serve_app.verify.recording import FEEDS, record
    from serve_app.verify.scoring import score
    from serve_app.verify.whisper import Whisper

    settings = read_settings(config, assignments, [model])
    open_models(settings.models)  # A bad model is reported before Whisper is downloaded.
    listener = Whisper(whisper)
    click.echo(f"Speaking {sentences} sentences in {len(FEEDS)} ways...", err=True)
    with private_cluster(settings) as client:
        recordings = {
            name: [
                record(client, text, feed(text, seed, settings), seed, voice=voice, style=style)
                for seed, text in enumerate(SENTENCES[:sentences])
            ]
            for name, feed in FEEDS.items()
        }
    click.echo(f"Listening with {whisper}...", err=True)
    scores = [
        score(name, takes, [listener.transcribe(take.samples, take.sample_rate) for take in takes])
        for name, takes in recordings.items()
    ]
    header = ("TEXT", "WORD ERROR RATE", "FIRST WORDS", "LAST WORDS", "FIRST AUDIO", "RTF")
    rows = [
        (
            result.feed,
            f"{result.word_error_rate:.1%}",
            f"{result.first_words_right}/{sentences} right",
            f"{result.last_words_right}/{sentences} right",
            f"{result.first_audio_ms:.0f} ms",
            "-" if result.rtf is None else f"{result.rtf:.2f}",
        )
        for result in scores
    ]
    print_table([header, *rows])
    faults = [fault for result in scores for fault in result.faults()]
    click.echo("\n  ".join([f"Verdict: {'FAIL' if faults else 'PASS'}", *faults]))
    if faults:
        raise SystemExit(1)
