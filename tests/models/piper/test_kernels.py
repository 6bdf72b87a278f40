import os
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from serve_app.models.base import Input
from serve_app.models.piper import family
from serve_app.models.piper.graph import VoiceGraph
from serve_app.models.piper.layers import nowhere
from serve_app.models.piper.native import library
from serve_app.models.piper.native.machine import Machine
from serve_app.models.piper.native.program import Conv, Program
from serve_app.models.piper.ort.part import Part
from serve_app.utterance.journal import SegmentJournal
from tests.support.downloads import high_piper_voice, piper_voice
from tests.support.engines import run, snr_db
from tests.support.piper import SPEC, TEXT, WHOLE, chunks_of, load, piper_tts, speak
from tests.support.qemu import neon_kernels

NOISY = replace(SPEC, temperature=None, seed=1)


@pytest.fixture(scope="module", autouse=True)
def built(need):
    need(os.environ.get("CC") or "cc")


@pytest.fixture(scope="module")
def engines():
    return load(piper_voice())


@pytest.fixture(scope="module")
def high_engines():
    return load(high_piper_voice())


@pytest.fixture(scope="module")
def text():
    return chunks_of(
        "Well, the train was late again. Yes.", family.read_card(piper_voice()).text_mode.chunking
    )


def assert_on_kernels(engines):
    assert [engine.runs_on for engine in engines] == 2 * library.available()[:1]


@pytest.mark.parametrize(
    ("loaded", "path"), [("engines", piper_voice), ("high_engines", high_piper_voice)]
)
def test_a_voice_of_each_quality_is_within_45_db_of_piper_tts(request, loaded, path):
    engines = request.getfixturevalue(loaded)
    assert_on_kernels(engines)
    assert snr_db(speak(engines, WHOLE, SPEC, 30, 17), piper_tts(path(), TEXT)) > 45


def test_each_speaker_of_an_x_low_voice_is_too(x_low_voice):
    engines = load(x_low_voice)
    assert_on_kernels(engines)
    al, bea = (speak(engines, WHOLE, replace(SPEC, voice=name)) for name in ("al", "bea"))
    assert snr_db(al, piper_tts(x_low_voice, TEXT, speaker_id=0)) > 45
    assert snr_db(bea, piper_tts(x_low_voice, TEXT, speaker_id=1)) > 45
    assert snr_db(al[:2000], bea[:2000]) < 40


def test_with_noise_they_are_within_45_db_of_onnx_runtime(engines, text):
    in_float32 = speak(load(piper_voice(), library.ONNX_RUNTIME), text, NOISY)
    assert snr_db(speak(engines, text, NOISY), in_float32) > 45


@pytest.fixture(scope="module")
def in_one_step(engines, text):
    return speak(engines, text, NOISY)


@settings(max_examples=8)
@given(st.integers(1, 90), st.integers(1, 90))
def test_no_sample_depends_on_the_packet_sizes(engines, text, in_one_step, lm_step, decoder_step):
    np.testing.assert_array_equal(speak(engines, text, NOISY, lm_step, decoder_step), in_one_step)


@pytest.mark.parametrize(
    ("loaded", "path"), [("engines", piper_voice), ("high_engines", high_piper_voice)]
)
def test_a_failover_of_either_stage_gives_the_very_same_samples(request, loaded, path, text):
    (lm, decoder), card = request.getfixturevalue(loaded), family.read_card(path())
    frames = run(lm, NOISY, [Input(text, end=True)])
    for count in (1, 37, len(frames) - 1):
        resumed = run(lm, replace(NOISY, num_done_frames=count), [Input(text, end=True)], 40)
        np.testing.assert_array_equal(resumed, frames[count:])
    frames, hop = frames[:56], card.samples_per_frame
    samples = run(decoder, NOISY, [Input((), frames.tobytes(), True)])
    for count in (1, 16, 29, 38, 55):
        journal = SegmentJournal(card)
        journal.add_frames(frames.tobytes(), is_last=True)
        journal.num_samples = count * hop
        resume, messages = journal.for_decoder()
        moved = replace(NOISY, num_done_frames=resume.done_frames)
        rest = run(decoder, moved, [Input((), m.frames, m.end) for m in messages])
        np.testing.assert_array_equal(rest[resume.context_frames * hop :], samples[count * hop :])


def test_every_instruction_set_of_this_cpu_and_any_number_of_threads_give_the_same_samples(
    text, in_one_step
):
    for name in library.available():
        engines = load(piper_voice(), name, threads=3)
        assert engines[0].runs_on == name
        np.testing.assert_array_equal(speak(engines, text, NOISY, 50, 31), in_one_step)


def test_neon_gives_the_same_samples_under_qemu(need, engines, tmp_path, monkeypatch):
    need("aarch64-linux-gnu-gcc")
    need("qemu-aarch64")
    text = chunks_of("Hi.", family.read_card(piper_voice()).text_mode.chunking)
    expected, neon = speak(engines, text, NOISY), neon_kernels(tmp_path)
    for machine in (engines[0].encoder.machine, engines[0].chain, engines[1].chain):
        monkeypatch.setattr(machine, "kernels", neon)
    np.testing.assert_array_equal(speak(engines, text, NOISY), expected)


@pytest.mark.parametrize("loudness", [1e-20, 1, 1e12])
@pytest.mark.parametrize("shape", ["even", "one channel", "random"])
def test_rows_that_line_up_with_the_weights_do_not_overflow_a_sum(shape, loudness):
    """No other input of their length makes a sum larger."""
    pattern = {
        "even": np.ones(512),
        "one channel": np.eye(512)[3],
        "random": np.random.default_rng(0).standard_normal(512),
    }[shape]
    kernel = np.tile(np.outer([1, -1] * 8, pattern)[..., None], 7)
    program = Program()
    program.store(program.conv(program.load(512), Conv(kernel, np.zeros((1, 16)))))
    machine = Machine(program, library.choose(), threads=1)
    rows = np.tile(loudness * pattern, (7, 1)).astype(np.float32)
    expected = np.array([7, -7] * 8) * loudness * (pattern @ pattern)
    # Rows that are nearly silent lose their precision, which nobody can hear.
    np.testing.assert_allclose(machine.run_whole(rows, 0)[3], expected, rtol=1e-3, atol=1e-16)


def test_loud_latents_follow_float32_and_broken_ones_stay_where_they_are(engines):
    vocoder = engines[1].chain
    frames = run(engines[0], NOISY, [Input(WHOLE, end=True)])[:70]
    in_float32 = Part(VoiceGraph(piper_voice()).vocoder(nowhere)[0].net, 1)
    spiked = frames.copy()
    spiked[20, 5] = 300
    for odd in (4 * frames, 0 * frames, np.full_like(frames, 3), spiked):
        (expected,) = in_float32(odd.T[None].copy(), speaker=0)
        assert snr_db(vocoder.run_whole(odd, 0).ravel(), expected.ravel()) > 45
    clean, later = vocoder.run_whole(frames, 0), 40 * 256
    for value in (np.nan, np.inf, -3e38, 1e14):
        spiked[20] = value
        samples = vocoder.run_whole(spiked, 0)
        assert np.all(np.abs(samples) <= 1)
        np.testing.assert_array_equal(samples[later:], clean[later:])
