"""The served and registered voices, as Cartesia lists them. A voice's id is its name."""

from typing import Any

from pydantic import Field

from firstword.v1 import speech_pb2 as pb
from serve_app.access.keys import Key
from serve_app.api.http.aliases import translate
from serve_app.api.http.messages import Message
from serve_app.errors import invalid, quote
from serve_app.routing.options import choose_name
from serve_app.routing.router import Router

_Voice = dict[str, Any]


class VoiceQuery(Message):
    limit: int = Field(default=100, ge=1, le=100)
    starting_after: str = ""
    ending_before: str = ""
    q: str = ""
    is_owner: bool | None = None
    gender: str = ""

    def matches(self, voice: _Voice) -> bool:
        is_found = self.q.casefold() in f"{voice['id']} {voice['description']}".casefold()
        # No model says what gender its voices have.
        return is_found and self.is_owner in (None, voice["is_owner"]) and not self.gender


async def voice_page(router: Router, key: Key | None, query: VoiceQuery) -> dict[str, Any]:
    voices = await _by_id(router, key)
    ids, after, before = list(voices), query.starting_after, query.ending_before
    for cursor in (after, before):
        if cursor and cursor not in voices:
            raise invalid(f"the cursor {quote(cursor)} is no voice's id")
    ids = ids[ids.index(after) + 1 if after else 0 : ids.index(before) if before else None]
    found = [voices[name] for name in ids if query.matches(voices[name])]
    page = found[-query.limit :] if before else found[: query.limit]
    has_more = len(found) > len(page)
    next_page = page[0 if before else -1]["id"] if has_more else None
    return {"data": page, "has_more": has_more, "next_page": next_page}


async def find_voice(router: Router, key: Key | None, voice_id: str) -> _Voice:
    """For an alias, the voice that would speak."""
    options, voices = pb.Options(voice=voice_id), await _by_id(router, key)
    await translate(router, key, options)
    return voices[choose_name("voice", options.voice, voices)]


async def _by_id(router: Router, key: Key | None) -> dict[str, _Voice]:
    """Each name once, with its first model: the SDK would page for ever through twins."""
    cards, voices = router.releases.primaries(), dict[str, _Voice]()
    for voice in await router.voices(key):
        voices.setdefault(voice.name, _describe(voice, voice.name not in cards[voice.model].voices))
    return voices


def _describe(voice: pb.Voice, is_registered: bool) -> _Voice:
    tags = [tag for tag in voice.languages if tag != "auto"] or ["und"]
    return {
        "id": voice.name,
        "name": voice.name,
        "tagline": "",
        "description": f"A voice of {voice.model}",
        "language": tags[0].partition("-")[0],
        "locales": [{"locale": tag, "is_native": tag == tags[0]} for tag in tags],
        "is_owner": is_registered,
        "is_public": not is_registered,  # Older versions of the protocol have no `access`.
        "access": "private" if is_registered else "public",
        "visibility": "owner" if is_registered else "all",
        "created_at": "1970-01-01T00:00:00Z",  # Required, and not known.
    }
