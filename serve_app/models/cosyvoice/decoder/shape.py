"""How the decoder takes frames, and which files it reads. This loads no torch."""

from serve_app.models.base import DecoderShape

FLOW_WEIGHTS, VOCODER_WEIGHTS, SPEAKER_MODEL = "flow.pt", "hift.pt", "campplus.onnx"

TOKEN_MASK = 0x1FFF  # A frame's other bits are the LM's own.
MUTE = 0x8000  # The LM sets it on a frame that is not to be heard.
MAX_FRAMES = 1000  # Of a segment. The cache always has room for one such.

NUM_TOKENS = 6561
NUM_MELS, SPEAKER_WIDTH = 80, 192
MELS_PER_FRAME, SAMPLES_PER_MEL = 2, 480
SAMPLES_PER_FRAME = MELS_PER_FRAME * SAMPLES_PER_MEL

# The flow attends within and behind chunks, which are counted from the reference's start.
CHUNK_FRAMES, FLOW_LOOKAHEAD = 25, 3
CHUNK_MELS = CHUNK_FRAMES * MELS_PER_FRAME
MAX_VOICE_CHUNKS = 10  # Every step attends to them all, so a longer reference loses its start.
MAX_CHUNKS = MAX_VOICE_CHUNKS + 1 + MAX_FRAMES // CHUNK_FRAMES

# A version's vocoder needs this many frames beyond those that it makes audible.
VOCODER_LOOKAHEAD = {2: 10, 3: 4}
_FIRST_FRAMES = 6

SHAPES = {
    version: DecoderShape(_FIRST_FRAMES, CHUNK_FRAMES, FLOW_LOOKAHEAD + held)
    for version, held in VOCODER_LOOKAHEAD.items()
}


def num_lead_in_frames(version: int) -> int:
    """The reference's share of the first chunk. Speech fills the rest, so it can start early."""
    return CHUNK_FRAMES - _FIRST_FRAMES - VOCODER_LOOKAHEAD[version]


def tokenizer_model(version: int) -> str:
    return f"speech_tokenizer_v{version}.onnx"
