"""Drops the silence before the first sound, the same way at any packet size."""

import numpy as np

from serve_app.audio.pcm import NO_SAMPLES, Samples

AUDIBLE = 0.01  # -40 dB: above a vocoder's hiss and breath.
_RUN_UP_S = 0.01
_MOST_S = 2  # A model that stays silent is heard to be.


class Trimmer:
    def __init__(self, sample_rate: int) -> None:
        self._run_up, self._most = round(_RUN_UP_S * sample_rate), _MOST_S * sample_rate
        self._held: Samples | None = NO_SAMPLES  # None once there was sound.
        self.num_dropped = self.num_kept = 0

    def push(self, samples: Samples) -> Samples:
        if self._held is not None:
            samples = self._from_first_sound(np.concatenate([self._held, samples]))
        self.num_kept += len(samples)
        return samples

    def drain(self) -> Samples:
        if self._held is not None:  # All that it holds is silence.
            self.num_dropped, self._held = self.num_dropped + len(self._held), NO_SAMPLES
        return NO_SAMPLES

    def go_on_from(self, num_dropped: int, num_kept: int) -> None:
        self.num_dropped, self.num_kept = num_dropped, num_kept
        self._held = None if num_kept else NO_SAMPLES

    def _from_first_sound(self, samples: Samples) -> Samples:
        room = self._most - self.num_dropped
        audible = np.flatnonzero(np.abs(samples[:room]) > AUDIBLE)
        start = max(0, (audible[0] if len(audible) else min(len(samples), room)) - self._run_up)
        self.num_dropped += int(start)
        if len(audible) or len(samples) >= room:
            self._held = None
            return samples[start:]
        self._held = samples[start:]
        return samples[:0]
