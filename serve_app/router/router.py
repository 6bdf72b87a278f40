"""What the front doors see of a router replica."""

from collections.abc import Iterable

from firstword.v1 import speech_pb2 as pb
from serve_app.config import STAGES, Settings
from serve_app.models.base import ModelCard
from serve_app.router.options import resolve
from serve_app.router.pool import ReplicaPool
from serve_app.router.utterance import Utterance


class Router:
    def __init__(self, settings: Settings, cards: Iterable[ModelCard]) -> None:
        self.settings = settings
        self.cards = {card.name: card for card in cards}  # The first is the default.
        self.pool = ReplicaPool()
        self.utterances: set[Utterance] = set()
        self.is_stopping = False

    @property
    def is_ready(self) -> bool:
        return not self.is_stopping and all(map(self.pool.can_serve, self.cards))

    def open(self, options: pb.Options) -> Utterance:
        request = resolve(options, self.cards)
        for stage in STAGES:
            self.pool.pick(request.card.name, stage)  # Refuses now, rather than at the first word.
        utterance = Utterance(request, self.pool, self.settings, self.utterances.remove)
        self.utterances.add(utterance)
        return utterance

    def voices(self) -> list[pb.Voice]:
        return [voice for card in self.cards.values() for voice in list_voices(card)]


def list_voices(card: ModelCard) -> list[pb.Voice]:
    """A voice's own language comes first."""
    return [
        pb.Voice(name=name, model=card.name, languages=dict.fromkeys([own, *card.languages]))
        for name, own in card.voices.items()
    ]
