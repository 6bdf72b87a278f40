"""Whose voices a key has: those of its name, unless the first release read the name as a number."""

from collections.abc import Iterable

from serve_app.retyped import as_number, former_name
from serve_app.voices.store import VoiceStore


def assign_owners(names: Iterable[str], store: VoiceStore) -> dict[str, str]:
    """`007` and `7` may both look for the voices of `7`. The first to ask has them for good."""
    owners: dict[str, str] = {}
    for name in names:
        if (number := as_number(name)) is None:
            owners[name] = name
            continue
        spare = f"\0{name}"  # No key has such a name.
        held = [owner for owner in (number, name, spare) if store.claimant(owner) == name]
        free = (
            owner
            for owner in (former_name(name), name)
            if owner not in owners.values() and store.claim(owner, name)
        )
        owners[name] = held[0] if held else next(free, spare)
    return owners
