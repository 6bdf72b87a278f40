"""The cases on which CosyVoice's LM is compared with the makers', and the weights for them."""

from typing import NamedTuple

import numpy as np

from serve_app.gpu_check.families import cosyvoice as random_model
from serve_app.models.cosyvoice.config import VERSIONS
from serve_app.models.cosyvoice.decoder.shape import NUM_TOKENS

TEXT = "A few of these words come first, and all the others follow them in a moment or two."


class Case(NamedTuple):
    seed: int
    is_live: bool = False
    transcript: str = ""
    num_clip_frames: int = 0
    instruction: str = ""

    @property
    def clip(self):
        return np.random.default_rng(self.seed).integers(NUM_TOKENS, size=self.num_clip_frames)


# With these seeds no draw is within 4e-5 of the edge between two tokens, so rounding cannot matter.
CASES = {
    "whole": Case(4),
    "cloned": Case(4, False, "This is what the clip says.", 37),
    "instructed": Case(5, instruction="Speak softly."),
    "live": Case(2, True, "This is what the clip says.", 22),
    "live after a long clip": Case(8, True, "Few words.", 37),
}


def eventful_tensors(version):
    """A few tokens are likely, so that repeats, early fills and an end all happen."""
    tensors, own = random_model.lm_tensors(f"cosyvoice{version}-tiny"), VERSIONS[version]
    tensors["llm_decoder.weight"][:8] *= 2.5
    tensors["llm_decoder.weight"][[own.end_token, own.fill_token]] *= 4
    return tensors
