"""What the file beside a voice's graph says about it."""

from pathlib import Path

from serve_app.models.files import read_json

MAX_STREAMS = 1024


def config_path(path: Path) -> Path:
    return path.with_name(path.name + ".json")


def speaker_ids(path: Path) -> dict[str, int]:
    """A voice with one speaker goes by the name of its file, unless the model is given another."""
    speakers = read_json(config_path(path)).get("speaker_id_map") or {path.stem: 0}
    return dict(sorted(speakers.items(), key=lambda speaker: speaker[1]))
