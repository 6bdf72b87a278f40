"""Getting and reading a model's files, with errors that name the file."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from serve_app.errors import SetupError, first_line


def fetch(repo: str, filenames: Sequence[str]) -> list[Path]:
    """Files of a hub repository. A complete cached set is used without touching the network."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = [try_to_load_from_cache(repo, name) for name in filenames]
    if all(isinstance(path, str) for path in cached):
        return [Path(str(path)) for path in cached]
    paths = []
    for name in filenames:
        try:
            paths.append(Path(hf_hub_download(repo, name)))
        except Exception as error:  # The hub client raises its own, httpx's and OS errors.
            cause = first_line(error.__cause__ or error)
            raise SetupError(f"cannot download {name} from {repo}: {cause}") from None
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
