"""What the front doors see of a router replica."""

import time
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from firstword.v1 import speech_pb2 as pb
from serve_app.config import Settings
from serve_app.errors import RequestError, SetupError, Status, nearest, overloaded, unavailable
from serve_app.models.base import ModelCard
from serve_app.router.breaker import ModelHealth
from serve_app.router.keys import Key, KeyRing
from serve_app.router.options import Request, resolve, resolve_fallback
from serve_app.router.phrases import PhrasePack, Recital
from serve_app.router.pool import ReplicaPool
from serve_app.router.quota import Quota
from serve_app.router.seating import Seating
from serve_app.router.timers import LagMeter
from serve_app.router.utterance import Utterance

# Asked only when a phrase pack is all that is left. None if the text is still being written.
WholeText = Callable[[], Awaitable[str | None]]


class Router:
    def __init__(self, settings: Settings, cards: Iterable[ModelCard]) -> None:
        """Raises SetupError for a bad key file, phrase pack or fallback model."""
        self.settings = settings
        self.cards = {card.name: card for card in cards}  # The first is the default.
        self.pool = ReplicaPool(settings)
        self.lag = LagMeter()
        self.utterances: set[Utterance] = set()
        self.is_stopping = self._has_been_whole = False
        self._health = {name: ModelHealth(settings.breaker, time.monotonic) for name in self.cards}
        keys_file, fallback = settings.auth.keys_file, settings.fallback
        self._keys = KeyRing(keys_file, time.monotonic) if keys_file else None
        self._quotas: dict[str, Quota] = {}
        self._phrases = PhrasePack.load(fallback.phrases) if fallback.phrases else None
        if fallback.model and fallback.model not in self.cards:
            served = nearest(fallback.model, self.cards)
            raise SetupError(f"fallback.model {fallback.model} is not served; nearest: {served}")

    @property
    def can_serve_all(self) -> bool:
        return all(map(self.pool.can_serve, self.cards))

    @property
    def is_ready(self) -> bool:
        """Once it has been whole, anything that can answer will do: fallbacks need the traffic."""
        self._has_been_whole |= self.can_serve_all
        can_answer = self._phrases is not None or any(map(self.pool.can_serve, self.cards))
        return self._has_been_whole and can_answer and not self.is_stopping

    def authenticate(self, authorization: str) -> Key | None:
        return self._keys.authenticate(authorization) if self._keys else None

    async def open(
        self, options: pb.Options, key: Key | None = None, whole_text: WholeText | None = None
    ) -> Utterance | Recital:
        """Whatever it returns has been admitted, and must be closed."""
        request = resolve(options, self.cards)
        if self.is_stopping:
            raise unavailable("the router is stopping")
        quota = self._quotas.setdefault(key.name if key else "", Quota(key, time.monotonic))
        quota.key = key
        if self.utterances and self.lag.lag_s > self.settings.admission.max_loop_lag_ms / 1000:
            raise overloaded("the router is overloaded")
        quota.enter()
        try:
            if options.allow_fallback:
                return await self._admit_or_fall_back(request, options, quota, whole_text)
            return await self._admit(request, quota)
        except BaseException:
            quota.leave()
            raise

    def voices(self) -> list[pb.Voice]:
        return [voice for card in self.cards.values() for voice in list_voices(card)]

    def describe_models(self) -> list[dict[str, Any]]:
        return [
            {"name": name, "breaker": health.breaker.state, "degraded": health.is_degraded}
            for name, health in self._health.items()
        ]

    async def _admit_or_fall_back(
        self, request: Request, options: pb.Options, quota: Quota, whole_text: WholeText | None
    ) -> Utterance | Recital:
        other = self.cards.get(self.settings.fallback.model or "")
        fallback = resolve_fallback(options, request, other) if other else None
        try:
            return await self._admit(request, quota, has_fallback=fallback is not None)
        except RequestError as error:
            refusal = error
        # If the fallback refuses too, a model that errs a little is better than none.
        again = [request] if refusal.status is Status.UNAVAILABLE else []
        for attempt in [fallback, *again] if fallback else []:
            try:
                return await self._admit(attempt, quota)
            except RequestError:
                continue
        if self._phrases and whole_text and (text := await whole_text()):
            samples = self._phrases.find(text)
            if samples is not None:
                quota.charge(len(text))
                return Recital(self._phrases, samples, request, quota.leave)
        raise refusal

    async def _admit(self, request: Request, quota: Quota, has_fallback: bool = False) -> Utterance:
        name = request.card.name
        health, seating = self._health[name], Seating(name, self.pool, self.settings)
        if not health.allows(has_fallback):
            raise unavailable(f"the breaker of model {name} is open")
        if quota.is_batch and health.is_degraded:
            raise overloaded(f"model {name} is degraded, and takes no batch work")
        health.num_utterances += 1
        try:
            await seating.admit(quota.is_batch, has_fallback)
            quota.check_rate()  # Again: others of a burst were charged while we waited.
        except BaseException:
            health.num_utterances -= 1
            seating.release()
            raise

        def on_close(utterance: Utterance) -> None:
            self.utterances.remove(utterance)
            health.num_utterances -= 1
            quota.leave()

        utterance = Utterance(request, seating, health, self.settings, quota.charge, on_close)
        self.utterances.add(utterance)
        return utterance


def list_voices(card: ModelCard) -> list[pb.Voice]:
    """A voice's own language comes first."""
    return [
        pb.Voice(name=name, model=card.name, languages=dict.fromkeys([own, *card.languages]))
        for name, own in card.voices.items()
    ]
