"""What can be told of a clip without a reference."""

from dataclasses import dataclass

import numpy as np

from serve_app.audio.pcm import Samples

CLIP_S = 9.01  # What the MOS model listens to.
_FRAME_S = 0.02
_SILENT_RMS = 10 ** (-55 / 20)


@dataclass(frozen=True)
class Score:
    """The fields are named as their metrics are."""

    mos: float
    attenuation_db: float
    clipping_ratio: float
    silence_ratio: float
    length_ratio: float

    @property
    def is_defective(self) -> bool:
        return (
            self.attenuation_db > 45
            or self.clipping_ratio > 0.01
            or self.silence_ratio > 0.6
            or not 0.4 < self.length_ratio < 2.5
        )


class Clip:
    """Collects an utterance's opening, and how long its text should take."""

    def __init__(self, sample_rate: int) -> None:
        self.sample_rate = sample_rate
        self.pcm = bytearray()
        self.expected_s = self.audio_s = 0.0

    def add(self, samples: Samples) -> None:
        if self.audio_s < CLIP_S:
            self.pcm += samples.tobytes()
        self.audio_s += len(samples) / self.sample_rate


def measure(samples: Samples, sample_rate: int, mos: float, length_ratio: float) -> Score:
    size = min(len(samples), round(_FRAME_S * sample_rate))
    power = np.mean(samples[: len(samples) // size * size].reshape(-1, size) ** 2, axis=1)
    speech = power[power > _SILENT_RMS**2]
    return Score(
        mos=mos,
        attenuation_db=float(-10 * np.log10(speech.mean() if len(speech) else _SILENT_RMS**2)),
        clipping_ratio=float(np.mean(np.abs(samples) > 0.99)),
        silence_ratio=1 - len(speech) / len(power),
        length_ratio=length_ratio,
    )
