"""The scoring process: a line of JSON and a clip in, a line of JSON out, until its input closes."""

import json
import os
import sys
from dataclasses import asdict
from importlib.resources import files

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
import soxr

from serve_app.audio.pcm import Samples
from serve_app.quality.measures import CLIP_S, Score, measure

_RATE = 16_000
_TO_MOS = (-0.06766283, 1.11546468, 0.04602535)  # DNSMOS P.835's published fit for overall quality.


class Listener:
    """Runs the model of Microsoft's `speechmos` itself: that package's code needs librosa."""

    def __init__(self) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False  # It is idle most of the time.
        model = files("speechmos") / "dnsmos_models" / "sig_bak_ovr.onnx"
        self._session = onnxruntime.InferenceSession(model.read_bytes(), options)

    def score(self, samples: Samples, sample_rate: int, length_ratio: float) -> Score:
        samples = np.clip(np.nan_to_num(samples, nan=1), -1, 1)
        looped = np.resize(soxr.resample(samples, sample_rate, _RATE), round(CLIP_S * _RATE))
        (raw,) = self._session.run(None, {"input_1": looped[None]})
        return measure(samples, sample_rate, float(np.polyval(_TO_MOS, raw[0, 2])), length_ratio)


def main() -> None:
    listener, requests = Listener(), sys.stdin.buffer
    while line := requests.readline():
        num_bytes, sample_rate, length_ratio = json.loads(line)
        samples = np.frombuffer(requests.read(num_bytes), np.float32)
        print(json.dumps(asdict(listener.score(samples, sample_rate, length_ratio))), flush=True)


if __name__ == "__main__":
    main()
