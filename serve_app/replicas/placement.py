"""Which replica to ask for a seat, and under what limit. The replica itself then decides."""

import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from firstword.v1 import stages_pb2 as pb
from serve_app.config import DEFAULT_MAX_RTF, AdmissionSettings, BreakerSettings
from serve_app.models.base import model_id
from serve_app.replicas.breaker import Breaker
from serve_app.replicas.waiting_line import Rank
from serve_app.stages.load import Cost

MAX_REFUSALS = 3  # Replicas are asked least loaded first, so the rest are fuller still.
_SPARE_SHARE = 0.3
_BEGUN_MAX_RTF = 0.95
_HEAD_START_TURNS = 2
_HEAD_START_RTFS = 0.45, 0.7  # It is phased in between these.


@dataclass(frozen=True, slots=True)
class Replica:
    stage: str
    id: str
    model: str  # Empty for a router.
    node: str
    pid: int
    address: str = ""  # Where a stage takes links.
    token: str = field(default="", repr=False)  # What a link must show there.
    source: str = ""  # Of the model: during a redeploy two can go by one name.
    device: str = ""  # A GPU, or a node's cores.
    device_share: float = 1  # How much of the device a step occupies.
    is_on_gpu: bool = False
    runs_on: str = ""
    streams: int = 0  # A router's, as last published. Stages report theirs on the link.
    version: str = ""
    started_at: float = 0

    @property
    def model_id(self) -> str:
        return model_id(self.model, self.version)


def eldest_router(replicas: Iterable[Replica]) -> Replica:
    """It does what must be done once for the cluster."""
    return min((r for r in replicas if r.stage == "router"), key=lambda r: (r.started_at, r.id))


def scraped_with(router: Replica, replicas: Sequence[Replica]) -> list[str]:
    """Whose metrics a router shows, so that scraping each node's port counts every replica once."""
    has_stages = eldest_router(replicas).node == router.node
    return [
        r.id for r in replicas if (r.node == router.node if r.stage == "router" else has_stages)
    ]


class ReplicaView:
    """What one router knows of a stage replica."""

    def __init__(self, replica: Replica, breaker: Breaker) -> None:
        self.replica, self.breaker = replica, breaker
        self.load = pb.ReplicaLoad()
        self.num_asked = 0  # Our requests for a seat that `load` does not show yet.
        self.num_seats = 0  # Ours.
        self.is_late = False  # It has missed a heartbeat or two.

    def rtf(self, more_streams: int = 0) -> float:
        cost = Cost(self.load.base_rtf, self.load.rtf_per_stream)
        return cost.rtf(self.load.demand + self.num_asked + more_streams)

    def has_room_to_spare(self, request: pb.Reserve) -> bool:
        """Whether a seat is safe to take without waiting for the answer.

        It stays far under every limit even if each other router does the same in this instant.
        """
        load, ours = self.load, self.num_seats + self.num_asked + 1
        seats = max(load.seats + self.num_asked + 1, ours * load.links)
        cost = Cost(load.base_rtf, load.rtf_per_stream)
        rtf = cost.rtf(max(seats, load.demand) * max(1, request.speed))
        is_roomy = rtf < _SPARE_SHARE * request.max_rtf and seats < _SPARE_SHARE * load.max_streams
        is_well = not self.is_late and self.breaker.state == "closed"
        return is_roomy and is_well and not request.is_batch  # A batch share may be any size.


View = TypeVar("View", bound=ReplicaView)


def in_rotation(views: Sequence[View], settings: BreakerSettings, has_fallback: bool) -> list[View]:
    """Of a stage's live replicas, those that may take new work, best first."""
    views = [view for view in views if not view.load.draining]
    allowed = [view for view in views if view.breaker.allows(view.num_seats + view.num_asked)]
    if len(allowed) < len(views) and not has_fallback:
        num_erring = sum(view.breaker.history.is_over(settings.error_rate / 2) for view in views)
        # Errors that most replicas share are no replica's fault: cutting some off cures nothing.
        if not allowed or 2 * num_erring > len(views):
            allowed = [v for v in views if v in allowed or not v.breaker.is_mostly_failing]
    return by_load(allowed)


def by_load(views: Sequence[View]) -> list[View]:
    """Fewest seats first, since a replica that gets no work could never correct a high cost."""
    # Ties are broken at random, or routers would all send a burst to the same replica.
    return sorted(views, key=lambda v: (v.is_late, v.load.demand + v.num_asked, random.random()))


def request_for(
    view: ReplicaView,
    num_replicas: int,
    share_of_device: float,
    settings: AdmissionSettings,
    rank: Rank,
) -> pb.Reserve:
    """`num_replicas` are in rotation at its stage."""
    request = pb.Reserve(is_batch=rank is Rank.BATCH, has_begun=rank is Rank.BEGUN)
    if settings.max_rtf is None:
        request.max_rtf, request.sizing_rtf = math.inf, DEFAULT_MAX_RTF
        return request
    limit = device_limit = settings.max_rtf * share_of_device
    if request.has_begun:
        limit = max(limit, _BEGUN_MAX_RTF * share_of_device)
    elif num_replicas > settings.headroom_replicas:
        limit *= 1 - settings.headroom_replicas / num_replicas
    request.max_rtf = limit * (settings.batch_share if request.is_batch else 1)
    # A new replica gets a GPU share of its own, but on a full machine no new cores.
    request.sizing_rtf = device_limit if view.replica.is_on_gpu else settings.max_rtf
    return request


def share_of_device(
    view: ReplicaView, everyone: Sequence[ReplicaView], next_stop: ReplicaView | None
) -> float:
    """Its part of its device's load, once the new stream has joined it and `next_stop`.

    A ratio, so that it holds while a burst that we cannot see yet raises every load alike.
    """
    total = sum(
        other.rtf(other in (view, next_stop))
        * other.replica.device_share
        * (1 - other.load.core_wait_share)  # That part is the others' work, counted already.
        for other in everyone
        if other.replica.device == view.replica.device
    )
    return min(1, view.rtf(1) / total) if total else 1


def head_start_s(views: Sequence[ReplicaView]) -> float:
    """The audio that a listener needs in hand, to outlast the others' steps at its replicas."""
    turns_s = (view.rtf(-1) * view.load.step_s for view in views if view.load.demand > 1)
    # With room to spare the others get far ahead, and a newcomer then goes before them every time.
    roomy, crowded = _HEAD_START_RTFS
    crowding = (max((view.rtf() for view in views), default=0) - roomy) / (crowded - roomy)
    return _HEAD_START_TURNS * sum(turns_s) * min(max(crowding, 0), 1)
