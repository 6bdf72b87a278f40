"""All that can happen to an utterance, and all that it tells its observers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from firstword.v1 import speech_pb2, stages_pb2
from serve_app.audio.pcm import Samples
from serve_app.config import Stage
from serve_app.errors import RequestError, Status
from serve_app.replicas.link import Link
from serve_app.text.chunks import Chunk

# From the client, by way of a door.


@dataclass(slots=True)
class Text:
    text: str


class Flush:
    """Speak all the text so far. More may follow."""


@dataclass(slots=True)
class Finalize:
    if_empty_s: float | None  # The silence to answer with if there is nothing to say.


@dataclass(slots=True)
class PlaybackReport:
    buffered_s: float


@dataclass(slots=True)
class IdleLimit:
    delay_s: float


class Read:
    """The door has written every event so far, and waits for the next."""


@dataclass(slots=True)
class Stop:
    error: RequestError | None  # None for a cancel.


# From the open segment and its replicas.


@dataclass(slots=True)
class StageOutput:
    """Frames, samples, or the news that the replica has failed."""

    stage: Stage
    output: stages_pb2.StreamOutput


@dataclass(slots=True)
class Moved:
    stage: Stage
    link: Link | None  # None if no replica came in time.


@dataclass(slots=True)
class FailedOver:
    stage: Stage | Literal["router"]
    replica: str
    status: Status


@dataclass(slots=True)
class WaitedForText:
    seconds: float


class TurnCame:
    """The replicas have room for it to speak."""


class Tick:
    """A deadline may have passed."""


ClientMessage = Text | Flush | Finalize | PlaybackReport | IdleLimit | Read | Stop
Message = ClientMessage | StageOutput | Moved | FailedOver | WaitedForText | TurnCame | Tick
Post = Callable[[Message], None]

# To the observers.


@dataclass(slots=True)
class TextSent:
    chunks: Sequence[Chunk]


@dataclass(slots=True)
class SamplesMade:
    samples: Samples  # The model's own, before the audio chain.


@dataclass(slots=True)
class FirstPacketMade:
    parts: speech_pb2.FirstPacket
    text_at: float
    turn: tuple[float, float]  # When it began to wait for room, and for how long.
    held_s: float  # For a head start, until `encoded_from`.
    encoded_from: float


@dataclass(slots=True)
class PacketMade:
    """Any but the first."""

    waited_s: float


class Excuse(NamedTuple):
    """The client was late, in writing or in reading."""

    cause: Literal["text", "reader"]
    until: float


class PacketPath(NamedTuple):
    fed_at: float  # When the decoder was sent the frames that it needed to begin on it.
    decoded_at: float
    replicas: Mapping[str, str]  # Their ids, by stage.


@dataclass(slots=True)
class Underrun:
    """The listener ran out of audio before the packet that goes now."""

    gap_s: float
    dry_at: float
    excuse: Excuse | None
    wanted_at: float  # From here on there was text for the packet, and a door that would take it.
    path: PacketPath
    sent_at: float


Outcome = Literal["completed", "truncated", "cancelled", "rejected", "failed"]


@dataclass(frozen=True, slots=True)
class Ended:
    outcome: Outcome  # A failure is our fault; a rejection is not.
    error: RequestError | None = None
    audio_ms: float = 0
    num_faults: int = 0
    first_packet_s: float | None = None  # Without the wait for text, which is the client's.
    unanswered_s: float = 0  # With no first packet: how long ago there was enough text for one.

    @property
    def was_spoken(self) -> bool:
        return self.outcome in ("completed", "truncated")


Passed = Text | Flush | Finalize | FailedOver | WaitedForText  # Messages that they hear of too.
News = Passed | TextSent | SamplesMade | FirstPacketMade | PacketMade | Underrun | Ended
Observer = Callable[[News], None]  # It returns nothing, so it cannot steer the speech.
