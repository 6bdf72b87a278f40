"""firstword verify"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from serve_app.cli.common import print_table, private_cluster, read_settings, settings_options
from serve_app.config import Settings
from serve_app.verify.sentences import SENTENCES

if TYPE_CHECKING:
    from serve_app.models.base import ModelCard


@click.command()
@click.argument("model")
@click.option("--voice", help="[default: the model's own]")
@click.option("--style", help="An instruction, for a model that takes one.")
@click.option("--sentences", default=12, show_default=True, type=click.IntRange(1, len(SENTENCES)))
@click.option("--whisper", default="openai/whisper-small", show_default=True, metavar="NAME_OR_DIR")
@click.option(
    "--codebooks",
    metavar="N,N...|all",
    help="Compare these depths of Qwen3-TTS, such as 16,12,8.  [default: lm.codebooks]",
)
@settings_options
def verify(
    model: str,
    voice: str | None,
    style: str | None,
    sentences: int,
    whisper: str,
    codebooks: str | None,
    config: Path | None,
    assignments: tuple[str, ...],
) -> None:
    """Check MODEL's English speech and its speed on this machine. Exits with 1 if it fails."""
    from serve_app.models.catalog import open_models
    from serve_app.verify.recording import FEEDS, record
    from serve_app.verify.scoring import score
    from serve_app.verify.whisper import Whisper

    settings = read_settings(config, assignments, [model])
    opened, *_ = open_models(settings.models)  # Before Whisper is downloaded, in case it is bad.
    trials = _at_depths(settings, codebooks, opened.card) if codebooks else {"": settings}
    listener, scores = Whisper(whisper), []
    for depth, own in trials.items():
        click.echo(f"Speaking {sentences} sentences in {len(FEEDS)} ways{depth}...", err=True)
        with private_cluster(own) as client:
            recordings = {
                name + depth: [
                    record(client, text, feed(text, seed, own), seed, voice=voice, style=style)
                    for seed, text in enumerate(SENTENCES[:sentences])
                ]
                for name, feed in FEEDS.items()
            }
        click.echo(f"Listening with {whisper}...", err=True)
        for name, takes in recordings.items():
            heard = [listener.transcribe(take.samples, take.sample_rate) for take in takes]
            scores.append(score(name, takes, heard))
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


def _at_depths(settings: Settings, listed: str, card: "ModelCard") -> dict[str, Settings]:
    """Each under what is added to its rows' names."""
    known = [str(depth) for depth in range(card.num_codebooks, 0, -1)]
    if not known:
        raise click.UsageError(f"model {card.name} has no depth to choose: leave out --codebooks")
    depths = known if listed == "all" else [depth.strip() for depth in listed.split(",")]
    if not set(depths) <= set(known):
        raise click.UsageError(f"--codebooks takes `all`, or numbers from 1 to {known[0]}")
    (model,), trials = settings.models, {}
    for depth in depths:
        own = model.model_copy(update={"lm": model.lm.model_copy(update={"codebooks": int(depth)})})
        trials[f", depth {depth}"] = settings.model_copy(update={"models": [own]})
    return trials
