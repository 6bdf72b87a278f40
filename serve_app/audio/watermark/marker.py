"""Marks each packet as it passes, from that packet and the audio before it."""

import time

import numpy as np

from serve_app.audio.fade import smooth_under
from serve_app.audio.pcm import NO_SAMPLES, Samples
from serve_app.audio.watermark import network as perth

_EDGE_S = 0.005  # The mark fades at a packet's edges, since neighbours compute it differently.
_CEILING = 0.999
_COST_MEMORY_S = 60  # Of audio.


class Marker:
    """One for a router. It keeps account of the time that it takes."""

    def __init__(self) -> None:
        self._network = perth.Network("encoder.layers")
        self._spent_s = self._marked_s = 0.0
        noise = np.random.default_rng(0).uniform(-0.1, 0.1, perth.RATE // 3).astype(np.float32)
        for _ in range(2):  # The first run is slow.
            self._spent_s = self._marked_s = 0.0
            self.step(perth.RATE).push(noise)

    @property
    def load_per_stream(self) -> float:
        """The part of a core that marking one stream in real time has lately taken."""
        return self._spent_s / self._marked_s

    def step(self, rate: int) -> "Watermark":
        return Watermark(self, self._network, rate)

    def note(self, spent_s: float, marked_s: float) -> None:
        kept = max(0, 1 - marked_s / _COST_MEMORY_S)
        self._spent_s = kept * self._spent_s + spent_s
        self._marked_s = kept * self._marked_s + marked_s


class Watermark:
    """A step of the audio chain, at any sample rate."""

    def __init__(self, marker: Marker, network: perth.Network, rate: int) -> None:
        self._marker, self._network, self._rate = marker, network, rate
        # A multiple of 16 keeps the FFT quick, and moves a bin by under 2%.
        self._window = 16 * round(perth.WINDOW * rate / perth.RATE / 16)
        self._hop = round(perth.HOP * rate / perth.RATE)
        self._edge = round(_EDGE_S * rate)
        # Windows that are centred over 2 hops before a sample weigh under 1% for it.
        self._num_before = (perth.REACH + 2) * self._hop + self._window // 2
        self._history: Samples = np.zeros(self._num_before, np.float32)

    def push(self, samples: Samples) -> Samples:
        started = time.thread_time()
        known = np.concatenate([self._history, samples])
        self._history = known[-self._num_before :]
        to_edge = np.minimum(*(ramp := np.arange(len(samples), dtype=np.float32), ramp[::-1]))
        mark = self._mark_of(known)[: len(samples)] * np.minimum(to_edge / self._edge, 1)
        marked: Samples = samples + _within_full_scale(mark, samples, self._edge)
        self._marker.note(time.thread_time() - started, len(samples) / self._rate)
        return marked

    def drain(self) -> Samples:
        self._history = np.zeros_like(self._history)
        return NO_SAMPLES

    def _mark_of(self, known: Samples) -> Samples:
        """What to add to the samples after the history. A mirror image stands in for the future."""
        window, hop = self._window, self._hop
        padded = np.pad(known, (0, window // 2 + hop), "reflect")
        spectra = perth.spectra_of(padded, window, hop)[:, : perth.NUM_BINS]
        gains = 10 ** (self._network(perth.levels_of(spectra, window)).T * (perth.RANGE_DB / 20))
        pieces = np.fft.irfft(spectra[perth.REACH :] * (gains - 1), window) * perth.hann(window)
        mark, weight = np.zeros((2, len(padded)), np.float32)
        squared = perth.hann(window) ** 2
        for index, piece in enumerate(pieces, perth.REACH):
            mark[index * hop : index * hop + window] += piece
            weight[index * hop : index * hop + window] += squared
        return mark[self._num_before : len(known)] / weight[self._num_before : len(known)]


def _within_full_scale(mark: Samples, samples: Samples, reach: int) -> Samples:
    """Turns the mark down, smoothly, around each sample that it would push over the top."""
    room = np.maximum(_CEILING - np.sign(mark) * samples, 0)
    if not (is_over := np.abs(mark) > room).any():
        return mark
    allowed = np.divide(room, np.abs(mark), out=np.ones_like(mark), where=is_over)
    turned_down: Samples = mark * smooth_under(allowed, reach)
    return turned_down
