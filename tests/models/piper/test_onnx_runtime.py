"""The path that serves where the kernels cannot."""

from dataclasses import replace

import numpy as np
import pytest

from serve_app.models.base import Input
from serve_app.models.piper import family, layers
from serve_app.models.piper.graph import VoiceGraph
from serve_app.models.piper.native.library import ONNX_RUNTIME
from serve_app.models.piper.ort import encoder
from serve_app.models.piper.ort.carry import Carry, Chain
from serve_app.models.piper.ort.part import Part
from serve_app.utterance.journal import SegmentJournal
from tests.support.downloads import piper_voice
from tests.support.engines import run, snr_db
from tests.support.piper import SPEC, TEXT, WHOLE, chunks_of, load, piper_tts, speak


@pytest.fixture(scope="module")
def engines():
    return load(piper_voice(), ONNX_RUNTIME)


@pytest.mark.parametrize(("lm_step", "decoder_step"), [(10_000, 10_000), (30, 17), (47, 1)])
def test_pieces_match_piper_tts_to_60_db(engines, lm_step, decoder_step):
    samples = speak(engines, WHOLE, SPEC, lm_step, decoder_step)
    assert snr_db(samples, piper_tts(piper_voice(), TEXT)) > 60


def test_too_little_context_would_fail_that_test(engines, monkeypatch):
    links = [replace(link, reach=link.reach // 3) for link in engines[1].chain.links]
    monkeypatch.setattr(engines[1].chain, "links", links)
    samples = speak(engines, WHOLE, decoder_step=17)
    assert snr_db(samples, piper_tts(piper_voice(), TEXT)) < 60


def test_a_voice_with_several_speakers_and_another_shape(narrow_voice):
    card = family.read_card(narrow_voice)
    assert (list(card.voices), card.samples_per_frame) == (["al", "bea"], 32)
    spec = replace(SPEC, voice="bea")
    samples = speak(load(narrow_voice, ONNX_RUNTIME), WHOLE, spec, 30, 17)
    assert snr_db(samples, piper_tts(narrow_voice, TEXT, speaker_id=1)) > 60
    assert snr_db(samples[:2000], piper_tts(narrow_voice, TEXT, speaker_id=0)[:2000]) < 40


def test_a_voice_that_the_rewrites_do_not_fit_runs_as_exported(narrow_voice, monkeypatch):
    write = encoder.inverse_spline
    monkeypatch.setattr(encoder, "inverse_spline", lambda *args: write(*args[:-2], 4, args[-1]))
    monkeypatch.setattr(encoder.Attention, "write", lambda *args: None)
    monkeypatch.setattr(layers, "_KNOWN_OPS", set())
    monkeypatch.setattr("serve_app.models.piper.graph.without_no_ops", lambda net, masks: net)
    engines = load(narrow_voice, ONNX_RUNTIME)
    assert [len(engine.chain.links) for engine in engines] == [1, 1]
    samples = speak(engines, WHOLE, replace(SPEC, voice="bea"), 30, 17)
    assert snr_db(samples, piper_tts(narrow_voice, TEXT, speaker_id=1)) > 60


def test_the_compact_encoder_equals_the_exported_one_at_any_length_and_noise():
    net, rng = VoiceGraph(piper_voice()).encoder(), np.random.default_rng(0)
    compact = encoder.compact(net)
    assert not {"ScatterND", "Where", "ReduceMean"} & {node.op_type for node in compact.nodes}
    parts = Part(net, 1, optimize=False), Part(compact, 1)
    for length in (3, 9, 70):
        noise = 3 * rng.standard_normal((1, 2, length), np.float32)  # Some is past the splines.
        inputs = rng.integers(100, size=(1, length)), np.array([length]), np.ones(3, "f"), noise
        for old, new in zip(*(part(*inputs, speaker=0) for part in parts), strict=True):
            np.testing.assert_allclose(new, old, atol=1e-3)


@pytest.mark.parametrize("stage", ["flow", "vocoder"])
def test_carried_state_forgets_a_stand_in_and_stays_small(narrow_voice, stage):
    graph, rng = VoiceGraph(narrow_voice), np.random.default_rng(0)
    chain = Chain(getattr(graph, stage)(), graph.frame_width, 1)
    (whole,) = getattr(graph, stage)(layers.nowhere)
    one_pass, rate = Part(whole.net, 1), whole.stride
    assert len(chain.links) > 2
    carry, said = Carry(chain, speaker=1), np.zeros((0, chain.width), np.float32)
    for size, num_beyond in rng.integers((1, 0), 40, (20, 2)):
        frames, beyond = np.split(rng.standard_normal((size + num_beyond, 16), np.float32), [size])
        carry.append(frames, beyond)
        said = np.concatenate([said, frames])
        (expected,) = one_pass(np.concatenate([said, beyond]).T[None].copy(), speaker=1)
        pieces = [carry.take(min(7, size - done)) for done in range(0, size, 7)]
        expected = expected[0].T[(len(said) - size) * rate : len(said) * rate]
        assert snr_db(np.concatenate(pieces), expected) > 60
    assert all(held.start > held.stop * 0.7 for held in carry._levels)


def test_noise_follows_the_seed_and_not_the_step_size(engines):
    chunks = chunks_of(f"{TEXT} Yes.", family.read_card(piper_voice()).text_mode.chunking)
    noisy = replace(SPEC, temperature=None, seed=1)
    samples = speak(engines, chunks, noisy)
    assert snr_db(speak(engines, chunks, noisy, 23, 40), samples) > 60
    other = speak(engines, chunks, replace(noisy, seed=2))
    assert snr_db(other[:40_000], samples[:40_000]) < 10


def test_both_stages_resume_from_the_journal_at_any_frame(engines):
    card, noisy = family.read_card(piper_voice()), replace(SPEC, temperature=None, seed=1)
    text = [Input(chunks_of(f"{TEXT} Yes.", card.text_mode.chunking), end=True)]
    frames = run(engines[0], noisy, text)
    samples, hop = run(engines[1], noisy, [Input((), frames.tobytes(), True)]), 256
    for count in (1, 30, 150, len(frames) - 1):
        resumed = run(engines[0], replace(noisy, num_done_frames=count), text, 40)
        np.testing.assert_allclose(resumed, frames[count:], atol=1e-3)
        journal = SegmentJournal(card)
        journal.add_frames(frames.tobytes(), is_last=True)
        journal.num_samples = count * hop
        resume, messages = journal.for_decoder()
        rest = run(engines[1], noisy, [Input((), m.frames, m.end) for m in messages])
        np.testing.assert_allclose(
            rest[resume.context_frames * hop :], samples[count * hop :], atol=1e-4
        )
