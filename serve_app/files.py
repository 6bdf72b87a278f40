"""Writing what other processes are reading."""

import os
import secrets
from pathlib import Path

from serve_app.errors import SetupError


def replace_file(path: Path, content: str, makes_folders: bool = False) -> None:
    """In one rename, so that nobody reads half a file."""
    path = path.resolve()
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        if makes_folders:
            path.parent.mkdir(parents=True, exist_ok=True)
        with scratch.open("w", encoding="utf-8") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            scratch.chmod(path.stat().st_mode)
        scratch.replace(path)
    except OSError as error:
        raise SetupError(f"cannot write {path}: {error.strerror}") from None
