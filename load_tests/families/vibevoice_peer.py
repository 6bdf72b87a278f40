"""The makers' side of vibevoice.py. It runs in their environment, with their checkout on its path.

It reads one job as JSON, and writes its results to the .npz file that the job names.
"""

import copy
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from vibevoice.modular.modeling_vibevoice_streaming_inference import (
    VibeVoiceStreamingForConditionalGenerationInference as Model,
)
from vibevoice.modular.modular_vibevoice_text_tokenizer import VibeVoiceTextTokenizerFast
from vibevoice.processor.vibevoice_streaming_processor import VibeVoiceStreamingProcessor


class Listener:
    """Stands where their audio streamer does."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, *_: object) -> None:
        self.times.append(time.process_time())

    def end(self, *_: object) -> None:
        pass


class Peer:
    def __init__(self, folder: Path, voice: str, dtype: torch.dtype) -> None:
        self.model = Model.from_pretrained(folder, torch_dtype=dtype, attn_implementation="sdpa")
        self.model.eval().set_ddpm_inference_steps(5)
        self.tokenizer = VibeVoiceTextTokenizerFast.from_pretrained(folder)
        self.processor = VibeVoiceStreamingProcessor(self.tokenizer)
        # The benchmark wrote this file itself.
        self.voice = torch.load(folder / f"voices/{voice}.pt", "cpu", weights_only=False)
        for part in self.voice.values():
            part.last_hidden_state, cache = part.last_hidden_state.to(dtype), part.past_key_values
            cache.key_cache = [keys.to(dtype) for keys in cache.key_cache]
            cache.value_cache = [values.to(dtype) for values in cache.value_cache]

    def speak(self, text: str, seed: int, num_frames: int) -> tuple[Any, list[float]]:
        """The samples, and when each frame's came. It draws the noise that Firstword would."""
        listener, rng, randn = Listener(), np.random.default_rng([seed, 0]), torch.randn
        torch.randn = lambda rows, size: torch.tensor(rng.standard_normal(size, "f")).repeat(2, 1)
        started = time.process_time()
        try:
            result = self.model.generate(
                **self.processor.process_input_with_cached_prompt(
                    text, self.voice, return_tensors="pt"
                ),
                cfg_scale=1.5,
                tokenizer=self.tokenizer,
                generation_config={"do_sample": False},
                all_prefilled_outputs=copy.deepcopy(self.voice),
                audio_streamer=listener,
                stop_check_fn=lambda: len(listener.times) >= num_frames,
                show_progress_bar=False,
            )
        finally:
            torch.randn = randn
        return result.speech_outputs[0][0].float().numpy(), [at - started for at in listener.times]


def main() -> None:
    job = json.load(sys.stdin)
    torch.set_num_threads(1)
    peer = Peer(Path(job["folder"]), job["voice"], getattr(torch, job["dtype"]))
    runs = [peer.speak(job["text"], seed, job["num_frames"]) for seed in range(job["num_runs"])]
    np.savez(job["results"], samples=runs[0][0], times=[times for _, times in runs])


if __name__ == "__main__":
    main()
