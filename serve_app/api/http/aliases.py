"""Other services' names for models and voices."""

import asyncio
import contextlib
from collections.abc import Mapping
from fnmatch import fnmatchcase

from firstword.v1 import speech_pb2 as pb
from serve_app.access.keys import Key, owner_of
from serve_app.routing.options import match_name
from serve_app.routing.router import Router


async def translate(router: Router, key: Key | None, options: pb.Options) -> None:
    """A served or registered name wins over an alias. An unknown one is left to be refused."""
    cards, aliases = router.releases.primaries(), router.settings.aliases
    if not match_name(options.model, cards):
        options.model = _target(options.model, aliases.models)
    named = match_name(options.model, cards)
    eligible = [card for card in cards.values() if card.name == named or not options.model]
    if not any(match_name(options.voice, card.voices) for card in eligible):
        voice = _target(options.voice, aliases.voices)
        if voice != options.voice and not await _is_registered(router, key, options.voice):
            options.voice = voice
    # These clients always name a model, usually an alias, so the voice may choose it.
    with contextlib.suppress(StopIteration):
        options.model = next(c.name for c in eligible if match_name(options.voice, c.voices))


def _target(name: str, aliases: Mapping[str, str]) -> str:
    if name in aliases:
        return aliases[name]
    patterns = (pattern for pattern in reversed(list(aliases)) if "*" in pattern)
    return next((aliases[pattern] for pattern in patterns if fnmatchcase(name, pattern)), name)


async def _is_registered(router: Router, key: Key | None, name: str) -> bool:
    if not any(card.voice_needs.clones for card in router.releases.primaries().values()):
        return False
    return name.lower() in await asyncio.to_thread(router.voice_store.names, owner_of(key))
