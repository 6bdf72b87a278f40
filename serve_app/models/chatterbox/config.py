"""The checkpoint's files and constants. It has no config: its YAML describes another model."""

from pathlib import Path

from serve_app.models.base import DecoderShape, Feed, ModelCard, TextMode, VoiceNeeds
from serve_app.models.files import read_json, reading
from serve_app.models.runtime.lm.frames import FRAME_DTYPE
from serve_app.models.runtime.text_reader import MERGES, VOCABULARY
from serve_app.text.chunks import ChunkPolicy

LM_WEIGHTS, DECODER_WEIGHTS = "t3_turbo_v1.safetensors", "s3gen_meanflow.safetensors"
VOICE_ENCODER_WEIGHTS, BUILT_IN_VOICE = "ve.safetensors", "conds.pt"
TAGS = "added_tokens.json"
ALL_FILES = (
    TAGS, VOCABULARY, MERGES, BUILT_IN_VOICE, VOICE_ENCODER_WEIGHTS, DECODER_WEIGHTS, LM_WEIGHTS
)  # fmt: skip

SAMPLE_RATE, SAMPLES_PER_FRAME = 24_000, 960
NUM_CODES, START, STOP, SILENCE = 6561, 6561, 6562, 4299
# A frame's low bits are its token. The rest count the start tokens that were drawn just before it,
# which the LM must be given again when it resumes, and which make no sound.
TOKEN_BITS = 13
TOKEN_MASK = (1 << TOKEN_BITS) - 1

# The decoder's chunks, of which the last repeats. Longer ones cost less, and have fewer seams.
CHUNK_FRAMES = (10, 25, 50)
LOOKAHEAD_FRAMES = 6

# It babbles on a single word, and after about 300 characters.
_SHORTEST_SEGMENT_S, _LONGEST_SEGMENT_S = 1.0, 15.0
SHORTEST_CLIP_S = 5


def load_tags(folder: Path) -> dict[str, int]:
    """The added tokens that text may hold, such as `[laugh]`."""
    added = read_json(folder / TAGS)
    with reading(folder / TAGS):
        return {tag: int(token) for tag, token in added.items() if tag[0] + tag[-1] == "[]"}


def make_card(name: str, tags: frozenset[str]) -> ModelCard:
    return ModelCard(
        name=name,
        sample_rate=SAMPLE_RATE,
        samples_per_frame=SAMPLES_PER_FRAME,
        frame_bytes=FRAME_DTYPE.itemsize,
        voices={"default": "en"},
        languages=("en",),
        text_mode=TextMode(
            Feed.WHOLE, ChunkPolicy(sentence_s=_SHORTEST_SEGMENT_S), _LONGEST_SEGMENT_S
        ),
        # It keeps to its own chunks whatever a step allows, so steps cannot change its samples.
        # The vocoder's phase goes back to the segment's start.
        decoder=DecoderShape(
            CHUNK_FRAMES[0], CHUNK_FRAMES[-1], LOOKAHEAD_FRAMES, ramp_frames=CHUNK_FRAMES[1:-1]
        ),
        voice_needs=VoiceNeeds(clones=True, clip_s=(SHORTEST_CLIP_S, float("inf"))),
        scripts=("Latin",),
        tags=tags,
        wants_watermark=True,
        can_use_gpu=True,
        lm_reads_frames=True,
    )
