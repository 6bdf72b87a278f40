"""How many more listeners fit: admission, played through on the replicas' last reported loads."""

import math
from collections.abc import Sequence

from serve_app.config import STAGES, AdmissionSettings, Settings
from serve_app.replicas.placement import (
    MAX_REFUSALS,
    ReplicaView,
    in_rotation,
    request_for,
    share_of_device,
)
from serve_app.replicas.pool import ReplicaPool
from serve_app.replicas.waiting_line import Rank
from serve_app.stages.admission import Crowd
from serve_app.stages.load import Cost

_STRIDES_PER_REPLICA = 4


class _Forecast(ReplicaView):
    """A replica with the listeners that would come, which `num_asked` counts."""

    def __init__(self, view: ReplicaView) -> None:
        super().__init__(view.replica, view.breaker)
        load = self.load = view.load
        self.num_asked = self._num_real = view.num_asked
        step_streams = load.step_streams or math.inf
        self._cost = Cost(load.base_rtf, load.rtf_per_stream, step_streams=step_streams)
        self.neighbours: list[ReplicaView] = []  # All on its device.

    @property
    def demand(self) -> float:
        return self.load.demand + self.num_asked

    def rtf(self, more_streams: int = 0) -> float:
        return self._cost.rtf(self.demand + more_streams)

    def admits(
        self, count: int, peers: int, next_stop: "_Forecast | None", settings: AdmissionSettings
    ) -> bool:
        """Whether the last of `count` more would get a seat, and the first if it is refusing."""
        is_refusing = self.load.is_refusing and self.num_asked == self._num_real
        if is_refusing and not self._admits_after(0, True, peers, next_stop, settings):
            return False
        return self._admits_after(count - 1, False, peers, next_stop, settings)

    def _admits_after(
        self,
        others: int,
        is_refusing: bool,
        peers: int,
        next_stop: "_Forecast | None",
        settings: AdmissionSettings,
    ) -> bool:
        load, stops = self.load, [self, next_stop] if next_stop else [self]
        for stop in stops:
            stop.num_asked += others
        share = share_of_device(self, self.neighbours, next_stop)
        crowd = Crowd(
            load.num_speaking + self.num_asked,
            load.num_resting,
            self.demand,
            load.ahead_demand,
            load.resting_demand,
            load.max_streams,
            is_refusing,
        )
        for stop in stops:
            stop.num_asked -= others
        request = request_for(self, peers, share, settings, Rank.NEW)
        return not crowd.judge(request, self._cost, settings).is_full


def room_at_stages(model: str, pool: ReplicaPool, settings: Settings) -> int:
    """At normal speed and priority, if no other model gains any. `model` is a card's id."""
    forecasts: dict[ReplicaView, _Forecast] = {link: _Forecast(link) for link in pool.live()}
    devices: dict[str, list[ReplicaView]] = {}
    for forecast in forecasts.values():
        forecast.neighbours = devices.setdefault(forecast.replica.device, [])
        forecast.neighbours.append(forecast)
    stages = [
        [forecasts[link] for link in in_rotation(pool.links(model, stage), settings.breaker, False)]
        for stage in STAGES
    ]
    if not all(stages) or pool.lines[model].has_anyone_before(Rank.NEW):
        return 0
    # Several at a time, for speed, but few beside what each replica has been given already:
    # replicas that share a device fit another number when they are filled unevenly.
    room, stride, spread = 0, 1, _STRIDES_PER_REPLICA * max(map(len, stages))
    while _seat(stride, stages, settings.admission):
        room += stride
        stride = max(1, room // spread)
    while stride := stride // 2:
        while _seat(stride, stages, settings.admission):
            room += stride
    return room


def _seat(count: int, stages: Sequence[list[_Forecast]], settings: AdmissionSettings) -> bool:
    """In the order in which a `Reservation` asks."""
    for stage in stages:
        stage.sort(key=lambda forecast: (forecast.demand, forecast.replica.id))
    tighter, looser = sorted(stages, key=lambda s: min(f.rtf(1) for f in s), reverse=True)
    if not (first := _seat_at(count, tighter, looser[0], settings)):
        return False
    if not _seat_at(count, looser, None, settings):
        first.num_asked -= count
        return False
    return True


def _seat_at(
    count: int, stage: list[_Forecast], next_stop: _Forecast | None, settings: AdmissionSettings
) -> _Forecast | None:
    for forecast in stage[:MAX_REFUSALS]:
        if forecast.admits(count, len(stage), next_stop, settings):
            forecast.num_asked += count
            return forecast
    return None
