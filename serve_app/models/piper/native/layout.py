"""Works out how far each tensor runs ahead, which rows it keeps, and where it lives."""

from collections.abc import Iterator

import numpy as np

from serve_app.models.piper.native.abi import NONE, Kind, OpStruct
from serve_app.models.piper.native.packing import Constants, round_up
from serve_app.models.piper.native.program import Op, Program
from serve_app.models.piper.native.winograd import GROUP_ROWS

_SCALE_BYTES = 32  # After a row of integers. It is a float, and keeps the next row aligned.


class Layout:
    def __init__(self, program: Program) -> None:
        ops, constants = program.ops, Constants()
        self._numbers = {op: number for number, op in enumerate(ops)}
        self._structs = (OpStruct * len(ops))()
        for number, op in enumerate(ops):
            self._structs[number] = self._describe(op, constants.add(op))
        self._find_reaches(ops)
        self.num_slots = self._assign_slots(ops)
        self.state_bytes = 0
        for struct in self._structs:
            struct.state_at = self.state_bytes
            self.state_bytes += round_up(struct.keep * struct.row_bytes)
        self._sizes = np.array([(s.keep, s.rate, s.row_bytes) for s in self._structs]).T
        inputs = [struct for struct in self._structs if struct.kind == Kind.LOAD]
        # The frames after an output frame that it depends on, and those before.
        self.context: int = max(struct.lead for struct in inputs)
        self.history: int = max(struct.back for struct in inputs)
        self.rate: int = self._structs[-1].rate
        self.num_ops, self.ops = len(ops), np.frombuffer(bytes(self._structs), np.uint8)
        self.constants = constants.join()
        self.num_speakers = max(len(op.biases) for op in ops if op.biases is not None)
        del self._numbers  # And with it the weights in floating point.

    def slot_bytes(self, num_frames: int) -> int:
        keep, rate, row_bytes = self._sizes
        return round_up(int(((keep + num_frames * rate) * row_bytes).max()))

    def _struct(self, op: Op) -> OpStruct:
        struct: OpStruct = self._structs[self._numbers[op]]
        return struct

    def _describe(self, op: Op, places: dict[str, int]) -> OpStruct:
        same = ("kind", "width", "taps", "dilation", "left", "phases", "shift", "option", "factor")
        return OpStruct(
            source=self._numbers[op.source] if op.source else NONE,
            addends=(*(self._numbers[other] for other in op.addends), NONE, NONE)[:2],
            row_bytes=2 * op.width + _SCALE_BYTES if op.kind is Kind.QUANTIZE else 4 * op.width,
            rate=(self._struct(op.source).rate if op.source else 1) * op.phases,
            **{name: getattr(op, name) for name in same},
            **places,
        )

    def _find_reaches(self, ops: list[Op]) -> None:
        firsts: dict[Op, int] = {}  # The first row that a step reads, counted as a lead is.
        for op in reversed(ops):
            own = self._struct(op)
            # In the source's rows. An upsampler makes all the phases of each.
            lead = -(-(own.lead + op.shift) // op.phases)
            back = -(-(own.back - op.shift) // op.phases)
            own.lead = lead * op.phases - op.shift
            own.keep = own.lead - firsts.get(op, own.lead)
            for other, left, right in _reads(op):
                read = self._struct(other)
                read.lead, read.back = max(read.lead, lead + right), max(read.back, back + left)
                read.is_padded |= left + right > 0 and op.kind is not Kind.WINOGRAD_CONV
                firsts[other] = min(firsts.get(other, lead), lead - left)

    def _assign_slots(self, ops: list[Op]) -> int:
        """The slot freed last is taken first, as it is the likeliest to be in the cache."""
        last_readers = {other: op for op in ops for other, *_ in _reads(op)}
        free: list[int] = []
        num_slots = 0
        for op in ops:
            if not free:
                free, num_slots = [num_slots], num_slots + 1
            self._struct(op).slot = free.pop()
            done = [other for other, reader in last_readers.items() if reader is op]
            free += [self._struct(other).slot for other in done]
        return num_slots


def _reads(op: Op) -> Iterator[tuple[Op, int, int]]:
    """The tensors that it reads, and how many rows to the left and right."""
    if op.source:
        group = (GROUP_ROWS - 1) * op.dilation * (op.kind is Kind.WINOGRAD_CONV)
        yield op.source, op.left + group, (op.taps - 1) * op.dilation - op.left + group
    yield from ((other, 0, 0) for other in op.addends)
