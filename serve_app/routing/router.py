"""What the front doors see of a router replica."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

from firstword.v1 import speech_pb2 as pb
from serve_app.access.keys import Key, KeyRing
from serve_app.access.quota import Quota
from serve_app.config import CanarySettings, Settings
from serve_app.errors import RequestError, SetupError, Status, nearest, overloaded, unavailable
from serve_app.models.base import ModelCard
from serve_app.replicas.pool import ReplicaPool
from serve_app.replicas.reservation import Seating
from serve_app.routing.options import (
    Request,
    language_on,
    names_other_voice,
    resolve,
    resolve_fallback,
    resolve_on_version,
)
from serve_app.routing.phrases import PhrasePack, Recital
from serve_app.routing.releases import Releases
from serve_app.routing.shadow import Shadow
from serve_app.telemetry.metrics import metrics
from serve_app.text.reader import preload
from serve_app.timers import LagMeter
from serve_app.utterance.trace import Story
from serve_app.utterance.utterance import Utterance
from serve_app.voices.store import Voice, VoiceStore

_DRAIN_POLL_S = 0.05

# Asked only when a phrase pack is all that is left. None if the text is still being written.
WholeText = Callable[[], Awaitable[str | None]]


class Router:
    def __init__(
        self,
        settings: Settings,
        cards: Iterable[ModelCard],
        canaries: Mapping[str, CanarySettings] | None = None,
    ) -> None:
        """Raises SetupError for a bad key file, phrase pack, fallback model or rollout file."""
        self.settings = settings
        preload(settings.text.lexicon)
        self.releases = Releases(settings, cards, canaries or {})
        self.pool = ReplicaPool(settings)
        self.lag = LagMeter()
        self.voice_store = VoiceStore(settings.voices.dir)
        self.utterances: set[Utterance] = set()
        self.is_leaving = self.is_stopping = self._has_been_whole = False
        keys_file, fallback = settings.auth.keys_file, settings.fallback
        self._keys = KeyRing(keys_file, time.monotonic) if keys_file else None
        self._quotas: dict[str, Quota] = {}
        self._shadows: set[Shadow] = set()
        self._phrases = PhrasePack.load(fallback.phrases) if fallback.phrases else None
        if fallback.model and fallback.model not in (names := self.releases.primaries()):
            served = nearest(fallback.model, names)
            raise SetupError(f"fallback.model {fallback.model} is not served; nearest: {served}")

    @property
    def num_streams(self) -> int:
        return sum(not utterance.story.is_shadow for utterance in self.utterances)

    @property
    def can_serve_all(self) -> bool:
        return all(self.pool.can_serve(card.id) for card in self.releases.primaries().values())

    @property
    def is_ready(self) -> bool:
        """Once it has been whole, anything that can answer will do: fallbacks need the traffic."""
        self._has_been_whole |= self.can_serve_all
        can_serve_any = any(self.pool.can_serve(card.id) for card in self.releases.cards)
        can_answer = can_serve_any or self._phrases is not None
        return self._has_been_whole and can_answer and not (self.is_leaving or self.is_stopping)

    def authenticate(self, authorization: str) -> Key | None:
        try:
            return self._keys.authenticate(authorization) if self._keys else None
        except RequestError:
            metrics.count("refusals", cause="unauthenticated")
            raise

    async def open(
        self,
        options: pb.Options,
        key: Key | None = None,
        whole_text: WholeText | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Utterance | Recital:
        """Whatever it returns has been admitted, and must be closed."""
        story = Story(headers or {})
        try:
            request = await self._resolve(options, owner_of(key))
            quota = self._enter(key)
            try:
                return await self._answer(request, options, quota, story, whole_text)
            except BaseException:
                quota.leave()
                raise
        except RequestError as error:
            story.refused(error)
            for shadow in self._shadows if error.cause in ("rtf", "router_lag") else ():
                shadow.task.cancel()
            raise
        except BaseException:
            story.ended("cancelled")
            raise

    async def open_utterance(
        self, options: pb.Options, key: Key | None, headers: Mapping[str, str]
    ) -> Utterance:
        """For a door that offers no phrase pack."""
        utterance = await self.open(options, key, None, headers)
        assert isinstance(utterance, Utterance)
        return utterance

    async def voices(self, key: Key | None = None) -> list[pb.Voice]:
        cards, own = self.releases.primaries().values(), []
        if any(card.clones_voices for card in cards):
            found = await asyncio.to_thread(self.voice_store.read_all, owner_of(key))
            own = [voice for voice in found.values() if isinstance(voice, Voice)]
        return [voice for card in cards for voice in list_voices(card, own)]

    async def drain(self) -> None:
        """Waits for the open utterances, and fails those that outlast `stream.drain_s`."""
        deadline = time.monotonic() + self.settings.stream.drain_s
        while self.num_streams and time.monotonic() < deadline:
            await asyncio.sleep(_DRAIN_POLL_S)
        for utterance in list(self.utterances):
            utterance.fail(RequestError(Status.UNAVAILABLE, "the router has stopped"))

    def describe_models(self) -> list[dict[str, Any]]:
        return [
            {
                "name": card.name,
                "version": card.version,
                "breaker": self.releases.health[card.id].breaker.state,
                "degraded": self.releases.health[card.id].is_degraded,
            }
            for card in self.releases.cards
        ]

    async def _resolve(self, options: pb.Options, owner: str) -> Request:
        cards, styles, store = self.releases.primaries(), self.settings.styles, self.voice_store
        if not names_other_voice(options, cards):
            return resolve(options, cards, styles)
        registered = await asyncio.to_thread(store.find, owner, options.voice)
        own_names = [] if registered else await asyncio.to_thread(store.names, owner)
        return resolve(options, cards, styles, registered, own_names)

    def _enter(self, key: Key | None) -> Quota:
        if self.is_stopping:
            raise unavailable("draining", "the router is stopping")
        if self.utterances and self.lag.lag_s > self.settings.admission.max_loop_lag_ms / 1000:
            raise overloaded("router_lag", "the router is overloaded")
        quota = self._quotas.setdefault(key.name if key else "", Quota(key, time.monotonic))
        quota.key = key
        quota.enter()
        return quota

    async def _answer(
        self,
        request: Request,
        options: pb.Options,
        quota: Quota,
        story: Story,
        whole_text: WholeText | None,
    ) -> Utterance | Recital:
        rollout = self.releases.rollouts.get(request.card.name)
        standby = (
            resolve_on_version(options, request, rollout.standby, self.settings.styles)
            if rollout
            else None
        )
        is_down = bool(rollout) and not self.pool.can_serve(request.card.id)
        if rollout and standby and (rollout.picks_standby() or (is_down and rollout.may_stand_in)):
            with contextlib.suppress(RequestError):  # The primary answers what a canary cannot.
                return await self._admit(standby, quota, story, has_fallback=True)
        if options.allow_fallback:
            speech = await self._admit_or_fall_back(request, options, quota, story, whole_text)
        else:
            speech = await self._admit(request, quota, story)
        if rollout and standby and isinstance(speech, Utterance) and rollout.picks_shadow():
            self._shade(speech, standby)
        return speech

    async def _admit_or_fall_back(
        self,
        request: Request,
        options: pb.Options,
        quota: Quota,
        story: Story,
        whole_text: WholeText | None,
    ) -> Utterance | Recital:
        other = self.releases.primaries().get(self.settings.fallback.model or "")
        fallback = (
            resolve_fallback(options, request, other, self.settings.styles) if other else None
        )
        try:
            return await self._admit(request, quota, story, has_fallback=fallback is not None)
        except RequestError as error:
            refusal = error
        # If the fallback refuses too, a model that errs a little is better than none.
        again = [request] if refusal.status is Status.UNAVAILABLE else []
        for attempt in [fallback, *again] if fallback else []:
            with contextlib.suppress(RequestError):
                return await self._admit(attempt, quota, story)
        if self._phrases and whole_text and (text := await whole_text()):
            samples = self._phrases.find(text)
            if samples is not None:
                quota.charge(len(text))
                return Recital(self._phrases, samples, request, story, quota.leave)
        raise refusal

    def _shade(self, utterance: Utterance, standby: Request) -> None:
        async def admit() -> Utterance:
            story, quota = Story({}, shadow_of=utterance.story), Quota(None, time.monotonic)
            quota.enter()
            return await self._admit(standby, quota, story)

        shadow = Shadow(admit)
        self._shadows.add(shadow)
        shadow.task.add_done_callback(lambda _: self._shadows.remove(shadow))
        utterance.mirror = shadow.follow

    async def _admit(
        self, request: Request, quota: Quota, story: Story, has_fallback: bool = False
    ) -> Utterance:
        card, is_batch = request.card, quota.is_batch or story.is_shadow
        health, seating = (
            self.releases.health[card.id],
            Seating(card, self.pool, self.settings, request.speed),
        )
        if not health.allows(has_fallback):
            raise unavailable("breaker", f"the breaker of model {card.name} is open")
        if quota.is_batch and health.is_degraded:
            raise overloaded("degraded", f"model {card.name} is degraded, and takes no batch work")
        health.num_utterances += 1
        try:
            await seating.admit(is_batch, has_fallback)
            quota.check_rate()  # Again: others of a burst were charged while we waited.
        except BaseException:
            health.num_utterances -= 1
            seating.release()
            raise

        def on_close(utterance: Utterance) -> None:
            self.utterances.remove(utterance)
            health.num_utterances -= 1
            quota.leave()
            self.releases.learn(card, utterance)

        story.admitted(card.labels, request.spec.voice, request.is_fallback)
        utterance = Utterance(
            request, seating, health, self.settings, story, quota.charge, on_close
        )
        utterance.clip = self.releases.new_clip(card)
        self.utterances.add(utterance)
        return utterance


def owner_of(key: Key | None) -> str:
    """By name, so that voices outlive a change of the key's secret."""
    return key.name if key else ""


def list_voices(card: ModelCard, registered: Iterable[Voice] = ()) -> list[pb.Voice]:
    """A voice's own language comes first."""
    voices = dict(card.voices)
    for voice in registered if card.clones_voices else ():
        voices.setdefault(voice.name, language_on(voice, card))
    return [
        pb.Voice(name=name, model=card.name, languages=dict.fromkeys([own, *card.languages]))
        for name, own in voices.items()
    ]
