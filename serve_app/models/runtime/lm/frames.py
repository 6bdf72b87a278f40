"""A frame of one integer. A card and a decoder need this, and no torch."""

import numpy as np

FRAME_DTYPE = np.dtype("<u2")
