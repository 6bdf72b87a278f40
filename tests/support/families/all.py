"""What writes a tiny random checkpoint of each family into a folder, without its makers' code."""

from functools import partial

from tests.support.families import chatterbox, cosyvoice, vibevoice

WRITERS = {
    "vibevoice": vibevoice.checkpoint,
    "cosyvoice3": partial(cosyvoice.checkpoint, version=3),
    "cosyvoice2": partial(cosyvoice.checkpoint, version=2),
    "chatterbox": chatterbox.checkpoint,
}
