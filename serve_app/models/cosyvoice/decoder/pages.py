"""Who holds the cache's pages, and who gives one up when they run out. It holds no tensors.

Any page can be made again from its tokens, at the cost of one step. So a shortage slows the streams
that can best afford it, and fails none.
"""

from collections.abc import Callable, Collection, Iterable, Iterator

from serve_app.models.base import Standing
from serve_app.models.cosyvoice.decoder.shape import MAX_VOICE_CHUNKS
from serve_app.models.cosyvoice.decoder.stream import FlowStream, Voice

# Admission counts a stream as this long until it is longer: a page is a second of speech.
_TYPICAL_PAGES = 12

Holder = Voice | FlowStream


class Pages:
    def __init__(self, pages: Iterable[int]) -> None:
        self._free = sorted(pages, reverse=True)
        self._num_pages = len(self._free)
        self._streams: dict[FlowStream, None] = {}
        self._voices: dict[str, Voice] = {}  # By clone, the least recently used first.

    @property
    def num_fitting(self) -> int:
        """How many streams there is room for, with those that it has."""
        voices = {s.clone: s.voice.num_chunks for s in self._streams if s.voice}
        awaited = {s.clone for s in self._streams} - voices.keys()
        claimed = sum(voices.values()) + len(awaited) * MAX_VOICE_CHUNKS
        claimed += sum(max(s.num_chunks, _TYPICAL_PAGES) for s in self._streams)
        return max(1, len(self._streams) + (self._num_pages - claimed) // _TYPICAL_PAGES)

    def add(self, stream: FlowStream) -> None:
        self._streams[stream] = None

    def give_voice(self, stream: FlowStream, make: Callable[[], Voice]) -> None:
        voice = self._voices.pop(stream.clone) if stream.clone in self._voices else make()
        stream.voice = self._voices[stream.clone] = voice

    def remove(self, stream: FlowStream) -> None:
        """Its voice keeps its pages until they are needed."""
        del self._streams[stream]
        self.give_back(stream.pages)
        stream.pages = []
        used = {other.voice for other in self._streams}
        self._voices = {name: v for name, v in self._voices.items() if v.pages or v in used}

    def give_back(self, pages: Iterable[int]) -> None:
        self._free += pages

    def take(
        self,
        stream: FlowStream,
        busy: Collection[Holder | None],
        standing_of: Callable[[FlowStream], Standing],
    ) -> int | None:
        """A page for the stream's next step; None if all are `busy`, or more urgently needed."""
        if self._free:
            return self._free.pop()
        for holder in self._spare(stream, standing_of):
            if holder.pages and holder not in busy and holder not in (stream, stream.voice):
                return holder.pages.pop()
        return None

    def _spare(
        self, stream: FlowStream, standing_of: Callable[[FlowStream], Standing]
    ) -> Iterator[Holder]:
        """Whoever would miss a page least comes first."""
        used = {other.voice for other in self._streams}
        yield from (voice for voice in self._voices.values() if voice not in used)
        standings = {other: standing_of(other) for other in self._streams}
        own_s = standing_of(stream).in_hand_s
        # A listener who has run dry for lack of text is silent anyway.
        ranks = {
            other: (is_paused and in_hand_s <= 0, in_hand_s)
            for other, (in_hand_s, is_paused) in standings.items()
            if is_paused or in_hand_s >= own_s
        }
        others = sorted(ranks, key=ranks.__getitem__, reverse=True)
        yield from others
        yield from (other.voice for other in others if other.voice)
