"""What a checkpoint is called. This loads no torch."""

from pathlib import Path


def name_of(folder: Path) -> str:
    """Its repository's name if it is in the hub's cache, and else its own."""
    is_cached = folder.parent.name == "snapshots"
    return folder.parent.parent.name.rpartition("--")[2] if is_cached else folder.resolve().name
