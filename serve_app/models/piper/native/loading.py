"""Builds a voice's machines, and tries each against the voice's own graph before it is trusted."""

from contextlib import suppress

import numpy as np

from serve_app.models.piper.graph import VoiceGraph
from serve_app.models.piper.layers import nowhere
from serve_app.models.piper.native.abi import Array
from serve_app.models.piper.native.encoder import Encoder, EncoderProgram
from serve_app.models.piper.native.flow import flow_program
from serve_app.models.piper.native.library import Kernels, NoKernels
from serve_app.models.piper.native.machine import Machine
from serve_app.models.piper.native.program import Program
from serve_app.models.piper.native.vocoder import vocoder_program
from serve_app.models.piper.net import Net
from serve_app.models.piper.ort.part import Part

_PROBE_LENGTH = 12
_PROBE_STRETCH = 8  # Long durations, so that rounding them up hides little.
_TOLERANCE = 0.01  # 40 dB. A voice that has been misread is nowhere near.
_MISREAD = (ValueError, LookupError, StopIteration)  # What a graph of another layout raises.


def fits(graph: VoiceGraph) -> bool:
    return bool(_read_acoustic(graph) and _read_vocoder(graph))


def acoustic(graph: VoiceGraph, kernels: Kernels, threads: int) -> tuple[Encoder, Machine] | None:
    """None if the voice does not fit. Raises NoKernels if it seems to, but sounds different."""
    if not (programs := _read_acoustic(graph)):
        return None
    encoding, flow = programs
    machine = Machine(encoding, kernels, threads)
    encoder = Encoder(machine, encoding.embeddings, encoding.shift, encoding.scale)
    _try_encoder(encoder, graph.encoder())
    return encoder, _tried(Machine(flow, kernels, threads), graph.flow(nowhere)[0].net)


def vocoder(graph: VoiceGraph, kernels: Kernels, threads: int) -> Machine | None:
    """As `acoustic`."""
    if not (program := _read_vocoder(graph)):
        return None
    machine = Machine(program, kernels, threads)
    if machine.layout.history > graph.replay_frames:
        raise NoKernels("on the kernels a moved stream would not give the same samples")
    return _tried(machine, graph.vocoder(nowhere)[0].net)


def _read_acoustic(graph: VoiceGraph) -> tuple[EncoderProgram, Program] | None:
    with suppress(*_MISREAD):
        flow = flow_program(graph.flow(nowhere)[0].net, graph.frame_width)
        return EncoderProgram(graph.encoder()), flow
    return None


def _read_vocoder(graph: VoiceGraph) -> Program | None:
    with suppress(*_MISREAD):
        return vocoder_program(graph.vocoder(nowhere)[0].net, graph.frame_width)
    return None


def _tried(machine: Machine, net: Net) -> Machine:
    rows = np.random.default_rng(0).standard_normal((_PROBE_LENGTH, machine.width), np.float32)
    speaker = machine.layout.num_speakers - 1
    (expected,) = Part(net, threads=1, optimize=False)(rows.T[None].copy(), speaker=speaker)
    _compare(machine.run_whole(rows, speaker), expected[0].T)
    return machine


def _try_encoder(encoder: Encoder, net: Net) -> None:
    rng, speaker = np.random.default_rng(0), encoder.machine.layout.num_speakers - 1
    ids = rng.integers(len(encoder.embeddings), size=_PROBE_LENGTH)
    noise = rng.standard_normal((2, _PROBE_LENGTH), np.float32)
    scales = np.array([0, _PROBE_STRETCH, 1], np.float32)
    ((durations,),), (mean,), (std,) = Part(net, threads=1, optimize=False)(
        ids[None], np.array([len(ids)]), scales, noise[None], speaker=speaker
    )
    lengths, *priors = encoder.predict(ids.tolist(), noise, speaker)
    lengths *= _PROBE_STRETCH
    _compare(lengths, np.clip(lengths, durations - 1, durations))
    _compare(np.hstack(priors).repeat(durations.astype(int), axis=0), np.vstack([mean, std]).T)


def _compare(found: Array, expected: Array) -> None:
    most = _TOLERANCE * np.linalg.norm(expected)
    if found.shape != expected.shape or not np.linalg.norm(found - expected) <= most:
        raise NoKernels("the kernels do not give the same results as its graph")
