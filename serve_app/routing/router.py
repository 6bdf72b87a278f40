"""A router replica as its doors see it: it turns a call into an admitted utterance."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from firstword.v1 import speech_pb2 as pb
from serve_app.access.keys import Key, KeyRing, bearer_of, owner_of
from serve_app.access.quota import Quota
from serve_app.access.seal import Seal, stale
from serve_app.access.tokens import TOKEN_PREFIX, Tokens
from serve_app.config import CanarySettings, Settings
from serve_app.errors import (
    RequestError,
    SetupError,
    Status,
    invalid,
    nearest,
    overloaded,
    unavailable,
)
from serve_app.models.base import ModelCard
from serve_app.replicas.pool import ReplicaPool
from serve_app.replicas.reservation import Reservation
from serve_app.replicas.waiting_line import Rank
from serve_app.routing.bounds import replica_bounds
from serve_app.routing.candidates import Candidate, Role, candidates, shadow_of
from serve_app.routing.key_usage import KeyUsage
from serve_app.routing.marking import Marking
from serve_app.routing.options import check_speed, list_voices, names_other_voice, resolve
from serve_app.routing.phrases import PhrasePack, PhraseSource
from serve_app.routing.releases import Releases
from serve_app.routing.room import ListenerRoom
from serve_app.routing.shadow import Shadow
from serve_app.telemetry.metrics import metrics
from serve_app.text.reader import preload
from serve_app.timers import Changes, LagMeter
from serve_app.utterance import messages as m
from serve_app.utterance.model_source import ModelSource
from serve_app.utterance.playback import Playback
from serve_app.utterance.request import SPEEDS, Call, Request, Resumption
from serve_app.utterance.source import Source
from serve_app.utterance.trace import UtteranceTrace
from serve_app.utterance.utterance import Utterance
from serve_app.voices.store import Voice, VoiceStore

_MAX_PACKETS, _MAX_COPIES = 2**31, 2

# Asked only when a phrase pack is all that is left. None if the text is still being written.
WholeText = Callable[[], Awaitable[str | None]]


@dataclass(frozen=True, slots=True)
class _Caller:
    call: Call
    quota: Quota
    trace: UtteranceTrace
    held: ExitStack  # Gives back all that the call has taken, when it is refused or has ended.


class Router:
    def __init__(
        self,
        settings: Settings,
        cards: Iterable[ModelCard],
        canaries: Mapping[str, CanarySettings] | None = None,
        secret: bytes | None = None,
    ) -> None:
        """Raises SetupError for a bad key file, phrase pack, fallback model or rollout file.

        Routers with the same `secret` take each other's checkpoints and access tokens.
        """
        secret = secret or secrets.token_bytes()
        self._seal = Seal(secret, settings.stream.checkpoint_life_s)
        self.tokens = Tokens(secret, time.time)
        self.settings = settings
        self.releases = Releases(settings, cards, canaries or {})
        # Apart from the settings, since replica counts change while a router runs.
        self.replica_bounds = replica_bounds(settings, self.releases.primaries())
        preload(settings.text.lexicon, any("auto" in c.languages for c in self.releases.cards))
        self.pool = ReplicaPool(settings)
        self.lag, self.marking = LagMeter(), Marking(settings, self.releases.cards)
        self.voice_store = VoiceStore(settings.voices.dir)
        self.utterances: set[Utterance] = set()
        self.room = ListenerRoom(settings, self.releases, self.pool, self.marking, self.utterances)
        self.is_leaving = self.is_stopping = self.has_been_whole = False
        keys_file, fallback = settings.auth.keys_file, settings.fallback
        self._keys = KeyRing(keys_file, self.voice_store) if keys_file else None
        self.key_usage = KeyUsage(self._keys, settings.telemetry.max_key_names)
        self._quotas: dict[str, Quota] = {}
        self._shadows: set[asyncio.Task[None]] = set()
        self._endings = Changes()
        self._phrases = PhrasePack.load(fallback.phrases) if fallback.phrases else None
        if fallback.model and fallback.model not in (names := self.releases.primaries()):
            served = nearest(fallback.model, names)
            raise SetupError(f"fallback.model {fallback.model} is not served; nearest: {served}")

    @property
    def num_streams(self) -> int:
        return sum(not utterance.call.is_shadow for utterance in self.utterances)

    @property
    def can_serve_all(self) -> bool:
        return all(self.pool.can_serve(card.id) for card in self.releases.primaries().values())

    @property
    def is_ready(self) -> bool:
        """Once the cluster has been whole, anything that can answer will do, such as a fallback."""
        self.has_been_whole |= self.can_serve_all
        can_serve_any = any(self.pool.can_serve(card.id) for card in self.releases.cards)
        can_answer = can_serve_any or self._phrases is not None
        return self.has_been_whole and can_answer and not (self.is_leaving or self.is_stopping)

    def authenticate(self, authorization: str, takes_token: bool = True) -> Key | None:
        """An access token gives the key that made it."""
        if not self._keys:
            return None
        secret = bearer_of(authorization)
        try:
            if not secret.startswith(TOKEN_PREFIX) or self._keys.knows(secret):
                return self._keys.authenticate(authorization)
            key = self.tokens.open(secret, self._keys.named)
            if not takes_token:
                raise RequestError(Status.PERMISSION_DENIED, "this needs a key, not a token")
            return key
        except RequestError:
            metrics.count("refusals", cause="unauthenticated")
            raise

    async def open(
        self,
        options: pb.Options,
        key: Key | None = None,
        headers: Mapping[str, str] | None = None,
        whole_text: WholeText | None = None,
        speeds: tuple[float, float] = SPEEDS,
    ) -> Utterance:
        """Raises a refusal, or else returns an utterance, which must be closed."""
        with ExitStack() as held:
            caller = self._greet(held, self._quota_of(key), headers or {})
            check_speed(options, speeds)
            request = await self._resolve(options, owner_of(key), self.releases.primaries())
            self._enter(caller)
            refusal = unavailable("no_replica", "no model can answer")
            for candidate in candidates(request, self.releases, self.pool, self.settings):
                if candidate.role is Role.LAST_RESORT and refusal.status is not Status.UNAVAILABLE:
                    continue  # It was full, and still is.
                try:
                    if candidate.role is Role.PHRASE_PACK:
                        return await self._play_phrase(caller, request, whole_text)
                    return await self._ask_model(caller, candidate, asked=request)
                except RequestError as error:
                    refusal = error if candidate.role is Role.PRIMARY else refusal
            for shadow in self._shadows if refusal.cause == "rtf" else ():
                shadow.cancel()
            raise refusal

    async def resume(
        self, had: pb.Resume, key: Key | None = None, headers: Mapping[str, str] | None = None
    ) -> Utterance:
        """As `open`, for an utterance that this router or another has lost."""
        with ExitStack() as held:
            caller = self._greet(held, self._quota_of(key), headers or {})
            saved = self._seal.open(owner_of(key), had.checkpoint)
            if had.sample < saved.audio.sample:
                raise invalid(f"this checkpoint resumes at sample {saved.audio.sample} or later")
            if had.packets >= _MAX_PACKETS:
                raise invalid("packets is more than an utterance can have")
            name = saved.options.model
            cards = {c.name: c for c in self.releases.cards if c.version == saved.version}
            if name not in cards:
                raise stale(f"version {saved.version} of model {name} is no longer served")
            request = await self._resolve(saved.options, owner_of(key), {name: cards[name]})
            if request.voice_digest() != saved.voice:
                raise stale("its model's commit, its voice or its style has changed")
            resumption = Resumption(saved, had)
            request = replace(request, is_fallback=saved.is_fallback, resumption=resumption)
            self._enter(caller, resumption)
            if resumption.has_begun:
                return self._take_over(caller, request, saved.id)
            return await self._ask_model(caller, Candidate(Role.PRIMARY, request), asked=None)

    async def watch(self) -> None:
        """Follows the event loop's lag and the file of keys, until it is cancelled."""
        await asyncio.gather(self.lag.run(), *([self._keys.follow()] if self._keys else []))

    async def voices(self, key: Key | None = None) -> list[pb.Voice]:
        cards, own = self.releases.primaries().values(), []
        if any(card.voice_needs.clones for card in cards):
            found = await asyncio.to_thread(self.voice_store.read_all, owner_of(key))
            own = [voice for voice in found.values() if isinstance(voice, Voice)]
        return [voice for card in cards for voice in list_voices(card, own)]

    async def drain(self) -> None:
        """Waits for the open utterances, and sends those that outlast `stream.drain_s` away."""
        await self._endings.until(lambda: not self.num_streams, self.settings.stream.drain_s)
        for utterance in list(self.utterances):
            utterance.fail(unavailable("draining", "the router has stopped"))

    def describe_models(self) -> list[dict[str, Any]]:
        return [
            {
                "name": card.name,
                "version": card.version,
                "commit": card.commit,
                "breaker": self.releases.health[card.id].breaker.state,
                "degraded": self.releases.health[card.id].is_degraded,
            }
            for card in self.releases.cards
        ]

    async def _resolve(
        self, options: pb.Options, owner: str, cards: Mapping[str, ModelCard]
    ) -> Request:
        styles, store = self.settings.styles, self.voice_store
        if not names_other_voice(options, cards):
            return resolve(options, cards, styles)
        registered = await asyncio.to_thread(store.find, owner, options.voice)
        own_names = [] if registered else await asyncio.to_thread(store.names, owner)
        return resolve(options, cards, styles, registered, own_names)

    def _quota_of(self, key: Key | None) -> Quota:
        quota = self._quotas.setdefault(owner_of(key), Quota(key, time.monotonic))
        quota.key = key  # Its limits may have changed.
        return quota

    def _greet(
        self,
        held: ExitStack,
        quota: Quota,
        headers: Mapping[str, str],
        original: UtteranceTrace | None = None,
    ) -> _Caller:
        """`original` is for a shadow: the trace of the call that it copies."""
        call_id, now = secrets.token_hex(16), time.monotonic()
        trace = UtteranceTrace(call_id, headers, self.lag, original)

        def tell_refusal(kind: object, error: BaseException | None, stack: object) -> None:
            if isinstance(error, RequestError) and not original:
                error.request_id = call_id
                trace.refused(error)
                self.key_usage.refused(quota.key)
            elif error and not original:
                trace.hear(m.Ended("cancelled"))

        held.push(tell_refusal)
        sign = None if original else partial(self._seal.sign, owner_of(quota.key))
        call = Call(call_id, now, trace.traceparent, bool(original), sign)
        return _Caller(call, quota, trace, held)

    def _enter(self, caller: _Caller, resumption: Resumption | None = None) -> None:
        if self.is_stopping:
            raise unavailable("draining", "the router is stopping")
        is_lagging = self.lag.lag_s > self.settings.admission.max_loop_lag_ms / 1000
        if self.utterances and is_lagging and not (resumption and resumption.has_begun):
            for shadow in self._shadows:
                shadow.cancel()
            raise overloaded("router_lag", "the router is overloaded")
        caller.quota.enter(resumption.journal.text.chars if resumption else 0)
        caller.held.callback(caller.quota.leave)

    async def _ask_model(
        self, caller: _Caller, candidate: Candidate, asked: Request | None
    ) -> Utterance:
        """`asked` is what a shadow would copy."""
        call, quota, request = caller.call, caller.quota, candidate.request
        card, health = request.card, self.releases.health[request.card.id]
        if not health.allows(candidate.has_fallback):
            raise unavailable("breaker", f"the breaker of model {card.name} is open")
        if quota.is_batch and health.is_degraded:
            raise overloaded("degraded", f"model {card.name} is degraded, and takes no batch work")
        rank = Rank.BATCH if quota.is_batch or call.is_shadow else Rank.NEW
        reservation = Reservation(card, self.pool, self.settings, request.speed, rank)
        with ExitStack() as taken:  # Given back if this model refuses, before the next is asked.
            taken.enter_context(health.in_use())
            taken.callback(reservation.release)
            has_text = request.options.text_arrival == pb.TEXT_ARRIVAL_WHOLE
            await reservation.admit(has_text, candidate.has_fallback)
            quota.check_rate()  # Again: others of a burst were charged while we waited.
            self.marking.check_room(card, self.utterances)
            caller.held.push(taken.pop_all())
        reservation.prepare(request.spec)
        playback = Playback(self.settings, health.is_degraded, is_heard=not call.is_shadow)
        source = ModelSource(call, request, reservation, playback, self.settings)
        observers = self.releases.observers(card, call.is_shadow)
        if (
            asked
            and candidate.role is not Role.CANARY
            and (copy := shadow_of(asked, self.releases, self.settings))
        ):
            return self._start_with_shadow(caller, source, observers, copy)
        return self._start(caller, request, source, playback, observers)

    def _take_over(self, caller: _Caller, request: Request, saved_id: int) -> Utterance:
        """It takes its seats as after a rest. Only part of it is heard here, so none is scored."""
        # The lost call may linger here. Any more copies get no precedence from one checkpoint.
        num_copies = sum(u.journal.id == saved_id for u in self.utterances)
        rank = Rank.BEGUN if num_copies < _MAX_COPIES else Rank.BATCH
        reservation = Reservation(request.card, self.pool, self.settings, request.speed, rank)
        playback = Playback(self.settings, self.releases.health[request.card.id].is_degraded)
        source = ModelSource(caller.call, request, reservation, playback, self.settings)
        utterance = self._start(caller, request, source, playback, [])
        utterance.post(m.FailedOver("router", "", Status.UNAVAILABLE))
        return utterance

    async def _play_phrase(
        self, caller: _Caller, request: Request, whole_text: WholeText | None
    ) -> Utterance:
        text = await whole_text() if self._phrases and whole_text else None
        if not (self._phrases and text) or (samples := self._phrases.find(text)) is None:
            raise unavailable("no_replica", "no phrase matches")
        source = PhraseSource(self._phrases, samples, request)
        caller = replace(caller, call=replace(caller.call, sign=None))
        return self._start(caller, source.request, source, Playback(self.settings), [])

    def _start(
        self,
        caller: _Caller,
        request: Request,
        source: Source,
        playback: Playback,
        observers: Sequence[m.Observer],
    ) -> Utterance:
        key, num_chars = caller.quota.key, 0

        def keep_account(news: m.News) -> None:
            nonlocal num_chars
            if isinstance(news, m.Text):
                num_chars += len(news.text)
                caller.quota.charge(len(news.text))
            elif isinstance(news, m.Ended):
                self.utterances.remove(utterance)
                self._endings.announce()
                held.close()
                self.key_usage.ended(key, num_chars, news)

        if not caller.call.is_shadow and (marker := self.marking.marker_for(request.card)):
            request = replace(request, marker=marker)
        observers = [caller.trace.hear, *observers, keep_account]
        utterance = Utterance(caller.call, request, source, playback, self.settings, observers)
        held = caller.held.pop_all()  # From here on, the utterance's end gives it all back.
        self.utterances.add(utterance)
        caller.trace.admitted(request)
        return utterance

    def _start_with_shadow(
        self, caller: _Caller, source: ModelSource, observers: list[m.Observer], copy: Request
    ) -> Utterance:
        async def admit() -> Utterance:
            with ExitStack() as held:
                nobody = self._greet(held, Quota(None, time.monotonic), {}, caller.trace)
                return await self._ask_model(nobody, Candidate(Role.CANARY, copy), copy)

        shadow = Shadow()
        observers = [*observers, shadow.follow]
        utterance = self._start(caller, source.request, source, source.playback, observers)
        self._shadows.add(task := asyncio.create_task(shadow.run(admit)))
        task.add_done_callback(self._shadows.remove)
        return utterance
