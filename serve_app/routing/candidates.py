"""Who may answer a call, in the order in which they are asked."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from serve_app.config import Settings
from serve_app.replicas.pool import ReplicaPool
from serve_app.routing.options import resolve_fallback, resolve_on_version
from serve_app.routing.releases import Releases
from serve_app.utterance.request import Request


class Role(Enum):
    CANARY = auto()  # A version on trial, for its share of the calls.
    PRIMARY = auto()  # If all refuse, the client is given this one's refusal.
    FALLBACK = auto()
    LAST_RESORT = auto()  # The primary again: a model that errs a little is better than none.
    PHRASE_PACK = auto()


@dataclass(frozen=True, slots=True)
class Candidate:
    role: Role
    request: Request
    has_fallback: bool = False  # Another model comes after it, so an open breaker is heeded.


def candidates(
    request: Request, releases: Releases, pool: ReplicaPool, settings: Settings
) -> Iterator[Candidate]:
    if rollout := releases.rollouts.get(request.card.name):
        is_down = not pool.can_serve(request.card.id)
        is_wanted = rollout.picks_standby() or (is_down and rollout.may_stand_in)
        if is_wanted and (standby := resolve_on_version(request, rollout.standby, settings.styles)):
            yield Candidate(Role.CANARY, standby, has_fallback=True)
    if not request.options.allow_fallback:
        yield Candidate(Role.PRIMARY, request)
        return
    other = releases.primaries().get(settings.fallback.model or "")
    fallback = resolve_fallback(request, other, settings.styles) if other else None
    yield Candidate(Role.PRIMARY, request, has_fallback=fallback is not None)
    if fallback:
        yield Candidate(Role.FALLBACK, fallback)
        yield Candidate(Role.LAST_RESORT, request)
    yield Candidate(Role.PHRASE_PACK, request)


def shadow_of(request: Request, releases: Releases, settings: Settings) -> Request | None:
    """For a share of the calls, the same request on the version that is not answering."""
    rollout = releases.rollouts.get(request.card.name)
    if not (rollout and rollout.picks_shadow()):
        return None
    return resolve_on_version(request, rollout.standby, settings.styles)
