"""Who gets the KV cache's blocks, and who is dropped when they run out. It holds no tensors."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Generic, Protocol, TypeVar

from serve_app.models.base import Standing

# Admission counts a stream as this long until it is longer: about 20 s of speech and its prompt.
TYPICAL_POSITIONS = 300
# A step reads prompts up to this length in all, or else one alone.
_STEP_PROMPT_POSITIONS = 256
# A prompt drops only those who have this much more in hand. Or two would drop each other in turns.
_MARGIN_S = 1.0


class Paged(Protocol):
    num_positions: int  # In the cache; 0 before its prompt, and after it has been dropped.

    @property
    def num_prompt_positions(self) -> int:
        """What it takes to start, or to start again."""

    @property
    def num_step_positions(self) -> int:
        """What its next step adds, once it has started."""


S = TypeVar("S", bound=Paged)


class Pager(Generic[S]):
    def __init__(
        self,
        num_blocks: int,
        block_positions: int,
        drop: Callable[[S], None],
        typical_positions: int = TYPICAL_POSITIONS,
    ) -> None:
        """`drop` must call `release`, and leave the stream with no positions."""
        self._block_positions, self._drop = block_positions, drop
        self._typical = min(num_blocks, self._blocks_for(typical_positions))
        self._held: dict[S, int] = {}
        self._num_free = self._num_unclaimed = num_blocks

    @property
    def num_fitting(self) -> int:
        """How many streams there is room for, with those that it has."""
        return max(1, len(self._held) + self._num_unclaimed // self._typical)

    def choose(
        self, ready: Iterable[S], max_streams: int, standing_of: Callable[[S], Standing]
    ) -> list[S]:
        """Of `ready`, most urgent first, those that may step. Each then has the blocks for it."""
        holders = cache(lambda: self._rank(standing_of))
        chosen: dict[S, None] = {}
        passed_over, num_prompt_positions = [], 0
        for stream in ready:
            if len(chosen) == max_streams:
                break
            room = -stream.num_positions % self._block_positions
            if room and room >= stream.num_step_positions:
                chosen[stream] = None  # Its last block has room.
                continue
            prompt = 0 if stream.num_positions else stream.num_prompt_positions
            if prompt and 0 < num_prompt_positions > _STEP_PROMPT_POSITIONS - prompt:
                continue
            spare: Iterable[S] = ()
            if self._num_wanted(stream) > self._num_free:
                own_s, margin_s = standing_of(stream).in_hand_s, _MARGIN_S * bool(prompt)
                spare = (
                    other
                    for other, (in_hand_s, is_paused) in holders()
                    if other not in chosen and other is not stream
                    if in_hand_s > own_s + margin_s or (is_paused and own_s < _MARGIN_S)
                )
            if self._grow(stream, spare):
                chosen[stream] = None
                num_prompt_positions += prompt
            else:
                passed_over.append(stream)
        if passed_over and not chosen:  # Nobody else can use the blocks now.
            first = passed_over[0]
            self._grow(first, (other for other, _ in holders() if other is not first))
            return [first]
        return list(chosen)

    def release(self, stream: S) -> None:
        if held := self._held.pop(stream, 0):
            self._num_free += held
            self._num_unclaimed += max(held, self._typical)

    def _rank(self, standing_of: Callable[[S], Standing]) -> list[tuple[S, Standing]]:
        """Whoever would miss its blocks least comes first: a listener who is silent anyway, and
        then the one with the most audio in hand.
        """
        ranked = [(stream, standing_of(stream)) for stream in self._held]
        ranked.sort(key=lambda e: (e[1].is_paused and e[1].in_hand_s <= 0, e[1].in_hand_s))
        return ranked[::-1]

    def _grow(self, stream: S, spare: Iterable[S]) -> bool:
        """Drops as few of `spare` as it takes, and none if they are not enough."""
        wanted, victims = self._num_wanted(stream), []
        lacking = wanted - self._num_free
        for other in spare:
            if lacking <= 0:
                break
            if other in self._held:
                victims.append(other)
                lacking -= self._held[other]
        if lacking > 0:
            return False
        for other in victims:
            self._drop(other)
        held = self._held.get(stream, 0) + wanted
        self.release(stream)
        self._held[stream] = held
        self._num_free -= held
        self._num_unclaimed -= max(held, self._typical)
        return True

    def _num_wanted(self, stream: S) -> int:
        held = stream.num_positions
        length = held + stream.num_step_positions if held else stream.num_prompt_positions
        return self._blocks_for(length) - self._held.get(stream, 0)

    def _blocks_for(self, num_positions: int) -> int:
        return -(-num_positions // self._block_positions)
