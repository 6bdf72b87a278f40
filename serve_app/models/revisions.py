"""From a hub repository's branch or tag to one commit, and how replicas are told of it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from serve_app.errors import SetupError
from serve_app.files import replace_file

MAIN = "main"
_COMMIT = re.compile(r"[0-9a-f]{40}")


def is_local(source: str) -> bool:
    return Path(source).expanduser().exists()


def pin(source: str, revision: str | None) -> str:
    return f"{source}@{revision}" if revision else source


def unpin(pinned: str) -> tuple[str, str | None]:
    """The source and its commit. A file's name may have an @ of its own."""
    source, _, commit = pinned.rpartition("@")
    is_pinned = source and _COMMIT.fullmatch(commit) and not is_local(pinned)
    return (source, commit) if is_pinned else (pinned, None)


def commit_of(path: Path) -> str:
    """Of a file or folder in the hub's cache."""
    found = re.findall(rf"/snapshots/({_COMMIT.pattern})/", f"{path}/")
    return found[-1] if found else ""


def cached_files(repo: str, filenames: Sequence[str], revision: str) -> list[Path]:
    """All of them, or none."""
    from huggingface_hub import try_to_load_from_cache

    paths = []
    for name in filenames:
        if not isinstance(path := try_to_load_from_cache(repo, name, revision=revision), str):
            return []
        paths.append(Path(path))
        revision = commit_of(paths[0]) or revision  # Another process may move the branch.
    return paths


def look_up(repo: str, filename: str, revision: str) -> str:
    """The commit that the hub has for a revision now. It asks for a file, as any mirror allows."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    # For a commit too: in an outage this fails at once, where a download would retry by itself.
    commit = get_hf_file_metadata(hf_hub_url(repo, filename, revision=revision)).commit_hash
    if not (commit and _COMMIT.fullmatch(commit)):
        raise SetupError("the answer names no commit; check HF_ENDPOINT and any proxy")
    if _COMMIT.fullmatch(revision) and commit != revision:
        raise SetupError(f"the hub answers with another commit, {commit}")
    return commit


def remember(repo: str, revision: str, commit: str) -> None:
    """For use with no network. Call it last: a failed update must leave the old files in use."""
    from huggingface_hub import constants

    if revision != commit:
        folder = Path(constants.HF_HUB_CACHE, f"models--{repo.replace('/', '--')}")
        with suppress(SetupError):  # The cache may be read-only, and have the commit already.
            replace_file(folder / "refs" / revision, commit, makes_folders=True)
