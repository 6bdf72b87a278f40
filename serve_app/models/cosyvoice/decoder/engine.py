"""CosyVoice's decoder stage. A step takes each of its streams through one chunk."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray

from serve_app.errors import RequestError, SetupError, Status, invalid
from serve_app.models.base import Engine, EngineOptions, Output, StreamSpec
from serve_app.models.cosyvoice.decoder.cache import NUM_RESERVED_PAGES
from serve_app.models.cosyvoice.decoder.flow import FLOWS
from serve_app.models.cosyvoice.decoder.pages import Holder, Pages
from serve_app.models.cosyvoice.decoder.shape import (
    CHUNK_FRAMES,
    FLOW_WEIGHTS,
    MAX_CHUNKS,
    NUM_MELS,
    SPEAKER_WIDTH,
    VOCODER_WEIGHTS,
)
from serve_app.models.cosyvoice.decoder.stream import FlowStream, Voice
from serve_app.models.cosyvoice.decoder.vocoder import Floats, WindowVocoder, window_lengths
from serve_app.models.runtime.device import (
    allowed_bytes,
    claim_device,
    download,
    has_bfloat16,
    upload,
)
from serve_app.models.runtime.graphs import BucketedStep, default_capture
from serve_app.models.runtime.prompt_cache import Prompt
from serve_app.models.runtime.weights import Weights

if TYPE_CHECKING:  # It brings in the telemetry, and the rest of this file needs torch alone.
    from serve_app.models.runtime.clones import Clones

# By device: the most streams by default, and the most that a step has memory for.
_MAX_STREAMS = {"cpu": 64, "cuda": 1024}
_MAX_ROWS = {"cpu": 8, "cuda": 16}
_GRAPH_TABLE_WIDTHS = (8, 14, 22, 34, MAX_CHUNKS)
_MIB = 2**20
_CPU_CACHE_BYTES, _GPU_WORKING_BYTES = 4096 * _MIB, 1536 * _MIB

_NO_REFERENCE = (
    torch.zeros(0, dtype=torch.long),
    torch.zeros(0, NUM_MELS),
    torch.zeros(SPEAKER_WIDTH),
)


def flow_dtype(options: EngineOptions, device: torch.device) -> str:
    """Unless told otherwise a GPU takes 16 bits, which halves the cache. The vocoder never does."""
    is_halved = options.dtype == "auto" and device.type == "cuda" and has_bfloat16(device)
    return "bfloat16" if is_halved else options.dtype


class FlowEngine(Engine[FlowStream]):
    @torch.inference_mode()
    def __init__(
        self,
        version: int,
        flow: Weights,
        vocoder: Weights,
        options: EngineOptions,
        built_in: Prompt = _NO_REFERENCE,
    ) -> None:
        """`built_in` is the reference of the streams that name no registered voice."""
        self._version, self._device, self._built_in = version, flow.device, built_in
        self.max_streams = self.max_batch = options.max_streams or _MAX_STREAMS[flow.device.type]
        self._max_rows = min(self.max_streams, _MAX_ROWS[flow.device.type])
        self.runs_on = f"torch/{flow.device.type}/{flow.dtype_name}"
        self.clones: Clones | None = None
        self._flow, self._vocoder = FLOWS[version](flow), WindowVocoder(vocoder, version)
        flow.check_all_used(except_under=())
        vocoder.check_all_used(except_under=("discriminator.",))

        self._flow.step(*(row[None] for row in self._flow.padding(1)))
        self.page_bytes = self._flow.store.page_bytes
        num_pages = self._count_pages(options)
        self._flow.store.allocate(num_pages)
        self._pages = Pages(range(NUM_RESERVED_PAGES, NUM_RESERVED_PAGES + num_pages))

        capture = default_capture(self._device)
        bucketed = partial(BucketedStep, max_batch=self._max_rows, capture=capture)
        self._table_widths = _GRAPH_TABLE_WIDTHS if capture else range(1, MAX_CHUNKS + 1)
        self._is_vocoder_serial = self._device.type == "cpu" and not capture
        self._flow_steps = {
            width: bucketed(self._flow.step, self._flow.padding(width))
            for width in reversed(self._table_widths)
        }
        self._vocoder_steps = {
            length: bucketed(self._vocoder.step, self._vocoder.padding(length))
            for length in reversed(window_lengths(version))
        }
        self._read_built_in()

    @classmethod
    def load(cls, folder: Path, version: int, options: EngineOptions) -> "FlowEngine":
        device = claim_device(options)
        flow = Weights.load(folder / FLOW_WEIGHTS, device, flow_dtype(options, device))
        vocoder = Weights.load(folder / VOCODER_WEIGHTS, device, "float32", "generator.")
        engine = cls(version, flow, vocoder, options)
        if options.voices_dir:
            from serve_app.models.cosyvoice.decoder.reference import ReferenceEncoder
            from serve_app.models.runtime.clones import Clones

            encode = ReferenceEncoder(folder, version)
            engine.clones = Clones(options.voices_dir, torch.device("cpu"), lambda x, _: encode(x))
        return engine

    @property
    def num_fitting(self) -> int:
        return min(self.max_streams, self._pages.num_fitting)

    def prepare(self, spec: StreamSpec) -> None:
        if self.clones and spec.clone:
            self.clones.prepare(spec.clone)

    def open(self, spec: StreamSpec) -> FlowStream:
        stream = FlowStream(self._version, spec.clone)
        if not spec.clone:
            self._pages.give_voice(stream, partial(Voice, self._built_in, self._version))
        elif self.clones:
            stream.awaited = self.clones.request(spec.clone)
        else:
            raise invalid("this replica has no registered voices")
        self._pages.add(stream)
        return stream

    def close(self, stream: FlowStream) -> None:
        self._pages.remove(stream)

    @torch.inference_mode()
    def step(self, batch: Mapping[FlowStream, int]) -> dict[FlowStream, Output | RequestError]:
        """A step that reads a voice, or makes a page again, gives its stream no frames."""
        results = self._receive_voices(batch)
        voiced = [stream for stream in batch if stream.voice]
        due = {stream for stream in voiced if len(stream.samples) or stream.has_all_mel}
        pages = self._plan(stream for stream in voiced if stream not in due)
        for stream in self._vocode(self._run_flow(pages)):
            results[stream] = RequestError(Status.INTERNAL, "the decoder gave a non-finite value")
        for stream in voiced:
            if stream not in results and (stream in due or stream in pages):
                results[stream] = stream.give(batch[stream])
        return results

    def _receive_voices(
        self, batch: Iterable[FlowStream]
    ) -> dict[FlowStream, Output | RequestError]:
        """Returns the failures."""
        failures: dict[FlowStream, Output | RequestError] = {}
        if self.clones:
            self.clones.collect(is_idle=all(stream.awaited for stream in batch))
        for stream in batch:
            if stream.awaited and stream.awaited.done():
                if isinstance(reference := stream.awaited.result(), RequestError):
                    failures[stream] = reference
                else:
                    self._pages.give_voice(stream, partial(Voice, reference, self._version))
                    stream.awaited = None
        return failures

    def _plan(self, streams: Iterable[FlowStream]) -> dict[FlowStream, int]:
        """Those that step now, each with the page that it will fill."""
        most = min(self._max_rows, max(1, self.max_step_frames // CHUNK_FRAMES))
        pages: dict[FlowStream, int] = {}
        busy: set[Holder | None] = set()
        for stream in streams:
            if len(pages) == most:
                break
            # One stream reads a voice for all that wait for it.
            is_being_read = stream.next_holder in busy
            busy |= {stream, stream.voice}
            page = None if is_being_read else self._pages.take(stream, busy, self.standing_of)
            if page is not None:
                pages[stream] = page
        return pages

    def _run_flow(self, pages: Mapping[FlowStream, int]) -> list[FlowStream]:
        """Returns those that have new mel."""
        if not pages:
            return []
        needed = 1 + max(stream.next_chunk for stream in pages)
        width = self._table_widths[bisect_left(self._table_widths, needed)]
        try:
            rows = [stream.inputs(page, width) for stream, page in pages.items()]
            mels = self._run(self._flow_steps[width], rows)
        except Exception:  # A half-written page must not become a voice's.
            self._pages.give_back(pages.values())
            raise
        return [s for s, mel in zip(pages, mels, strict=True) if s.add_chunk(pages[s], mel)]

    def _vocode(self, streams: Sequence[FlowStream]) -> list[FlowStream]:
        """Returns those whose samples are not finite."""
        by_length: dict[int, list[FlowStream]] = {}
        for stream in streams:
            by_length.setdefault(len(stream.window.mel), []).append(stream)
        for length, alike in by_length.items():
            step = self._vocoder_steps.get(length, self._vocoder.step)
            rows = [stream.window.inputs() for stream in alike]
            # On a CPU a batch is slower than its rows in turn.
            batches = [[row] for row in rows] if self._is_vocoder_serial else [rows]
            outputs = [output for batch in batches for output in self._run(step, batch)]
            for stream, output in zip(alike, outputs, strict=True):
                stream.samples = stream.window.take(output, stream.has_all_mel)
        return [stream for stream in streams if not np.isfinite(stream.samples).all()]

    def _run(
        self, step: Callable[..., torch.Tensor], rows: Sequence[Sequence[NDArray[np.generic]]]
    ) -> Floats:
        columns = zip(*rows, strict=True)
        return download(step(*(upload(np.stack(column), self._device) for column in columns)))

    def _read_built_in(self) -> None:
        stream = self.open(StreamSpec("", ""))
        while stream.next_holder is not stream:
            self._run_flow(self._plan([stream]))
        self.close(stream)

    def _count_pages(self, options: EngineOptions) -> int:
        """At least enough for the longest segment in the longest voice."""
        least_bytes = (NUM_RESERVED_PAGES + MAX_CHUNKS) * self.page_bytes
        if options.kv_cache_mib:
            num_bytes, setting = int(options.kv_cache_mib * _MIB), "kv_cache_mib"
        elif self._device.type == "cuda":
            num_bytes = allowed_bytes(options) - torch.cuda.memory_allocated() - _GPU_WORKING_BYTES
            setting = "gpu_share"
        else:
            num_bytes, setting = max(_CPU_CACHE_BYTES, least_bytes), ""
        if num_bytes < least_bytes:
            raise SetupError(
                f"this decoder's cache needs at least {math.ceil(least_bytes / _MIB)} MiB, and has "
                f"{max(0, num_bytes) // _MIB}: raise decoder.{setting}"
            )
        num_pages = num_bytes // self.page_bytes - NUM_RESERVED_PAGES
        return min(num_pages, self.max_streams * MAX_CHUNKS)
