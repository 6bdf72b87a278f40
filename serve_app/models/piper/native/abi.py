"""The types of c/program.h, which explains them."""

import ctypes
from enum import IntEnum
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
NONE = -1
BLOCK = 16

Kind = IntEnum(
    "Kind",
    "LOAD STORE QUANTIZE INT_CONV FLOAT_CONV WINOGRAD_CONV "
    "GATE SAMPLES DEPTHWISE NORM ATTENTION SPLINE",
    start=0,
)


def _integers(names: str) -> list[tuple[str, type[ctypes.c_int32]]]:
    return [(name, ctypes.c_int32) for name in names.split()]


class OpStruct(ctypes.Structure):
    _fields_ = (
        *_integers("kind source"),
        ("addends", ctypes.c_int32 * 2),
        *_integers("width row_bytes rate lead keep back is_padded slot state_at"),
        *_integers("taps dilation left phases shift"),
        *_integers("weights_at gains_at biases_at speaker_bytes option"),
        ("factor", ctypes.c_float),
    )


class StepStruct(ctypes.Structure):
    _fields_ = (
        *_integers("num_ops num_threads slot_bytes speaker position count first length origin"),
        *_integers("input_start input_width output_width num_claimed num_done"),
    )
