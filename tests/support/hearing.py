"""One utterance through a rig, with all that came back."""

from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from firstword.resume import Progress
from firstword.v1 import speech_pb2 as pb
from serve_app.api.requests import apply_request


@dataclass
class Heard:
    events: list = field(default_factory=list)

    rate = property(lambda self: self.events[0].started.sample_rate)
    data = property(lambda self: b"".join(event.audio.data for event in self.events))
    samples = property(lambda self: np.frombuffer(self.data, "<i2") / np.float32(32767))
    seconds = property(lambda self: len(self.samples) / self.rate)
    words = property(lambda self: [word for event in self.events for word in event.words.words])
    spans = property(lambda self: np.array([(w.start_ms, w.end_ms) for w in self.words]))

    def assert_words_are_in_order_and_in_time(self):
        sent_ms = 0
        for event in self.events:
            assert all(word.start_ms >= sent_ms - 0.5 for word in event.words.words)
            sent_ms += event.audio.duration_ms
        times = self.spans.ravel()
        assert (np.diff(times) >= 0).all() and times[0] >= 0 and times[-1] <= sent_ms + 1


async def hear(rig, text, **options):
    """`text` is whole, or a list of messages."""
    async with rig.client() as client, client.stream(**options) as speech:
        for piece in [text] if isinstance(text, str) else text:
            speech.send(piece)
        speech.finalize()
        return Heard([event async for event in speech.events()])


async def resumed_after(router, events, sent):
    """What a client has in the end, if it lost its call after those events."""
    progress = Progress(None)

    def note(event):
        return progress.note_received(pb.Event.FromString(event.SerializeToString()))

    for request in sent:
        progress.note_sent(request)
    had = list(filter(note, events))
    first, *rest = progress.requests()
    with closing(await router.resume(first.resume)) as utterance:
        for request in rest:
            apply_request(request, utterance)
        return Heard(had + [e async for e in utterance.events() if note(e)])
