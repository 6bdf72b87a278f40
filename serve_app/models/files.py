"""Getting and reading a model's files, with errors that name the file."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from serve_app.errors import SetupError, first_line
from serve_app.models.outages import download_error
from serve_app.models.revisions import MAIN, cached_files, look_up, remember


def fetch(repo: str, filenames: Sequence[str], revision: str | None = None) -> list[Path]:
    """Files of one commit of a hub repository. A complete cached set needs no network."""
    from huggingface_hub import hf_hub_download

    revision = revision or MAIN
    name, origin = filenames[0], repo if revision == MAIN else f"{repo} at {revision}"
    try:
        if paths := cached_files(repo, filenames, revision):
            return paths
        commit = look_up(repo, name, revision)
        for name in filenames:
            paths.append(Path(hf_hub_download(repo, name, revision=commit)))
    except Exception as error:  # The hub client raises its own, httpx's and OS errors.
        raise download_error(f"{name} from {origin}", error) from None
    remember(repo, revision, commit)
    return paths


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Blames `path` for whatever goes wrong while it is parsed."""
    if not path.is_file():
        raise SetupError(f"model file {path} is missing")
    try:
        yield
    except SetupError:
        raise
    except OSError as error:
        raise SetupError(f"cannot read model file {path}: {error.strerror or error}") from None
    except Exception as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else first_line(error)
        raise SetupError(f"model file {path} is damaged: {cause}") from None


def read_json(path: Path) -> dict[str, Any]:
    with reading(path):
        return dict(json.loads(path.read_bytes()))


def check_safetensors(path: Path) -> None:
    """Reads the header alone, without torch, so that damage is found before start-up."""
    from safetensors import safe_open

    with reading(path), safe_open(path, "numpy"):
        pass
