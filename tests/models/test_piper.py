import json
import logging
import sys
import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch
from piper import PiperVoice, SynthesisConfig

from serve_app.models.base import EngineOptions, Input, StreamSpec
from serve_app.models.piper import family, layers
from serve_app.models.piper.graph import VoiceGraph
from serve_app.models.piper.ort import encoder
from serve_app.models.piper.ort.carry import Carry, Chain
from serve_app.models.piper.ort.part import Part
from serve_app.models.piper.phonemes import Phonemizer, Sentence
from serve_app.router.journal import Journal
from serve_app.text.chunker import Chunk, Chunker, ChunkPolicy
from serve_app.verify.sentences import SENTENCES
from tests.support.downloads import piper_voice
from tests.support.engines import run, snr_db

SPEC = StreamSpec("en_US-ljspeech-medium", "en-US", temperature=0)
TEXT = SENTENCES[0]


def load(path):
    return family.load_lm(path, EngineOptions()), family.load_decoder(path, EngineOptions())


@pytest.fixture(scope="module")
def engines():
    return load(piper_voice())


def speak(engines, chunks, spec=SPEC, lm_step=10_000, decoder_step=10_000):
    frames = run(engines[0], spec, [Input(chunks, end=True)], lm_step)
    inputs = [Input(frames=part.tobytes()) for part in np.array_split(frames, 3)]
    return run(engines[1], spec, [*inputs, Input(end=True)], decoder_step)


def piper_tts(path, text, **options):
    config = SynthesisConfig(noise_scale=0, noise_w_scale=0, normalize_audio=False, **options)
    return next(iter(PiperVoice.load(path).synthesize(text, config))).audio_float_array


def chunks_of(text, policy):
    chunker = Chunker(policy, 30)
    return [chunk for chunk in chunker.push(text) + chunker.flush() if isinstance(chunk, Chunk)]


@pytest.mark.parametrize(("lm_step", "decoder_step"), [(10_000, 10_000), (30, 17), (47, 1)])
def test_pieces_match_piper_tts_to_60_db(engines, lm_step, decoder_step):
    samples = speak(engines, [Chunk(TEXT, ends_sentence=True)], SPEC, lm_step, decoder_step)
    assert snr_db(samples, piper_tts(piper_voice(), TEXT)) > 60


def test_too_little_context_would_fail_that_test(engines, monkeypatch):
    links = [replace(link, reach=link.reach // 3) for link in engines[1].chain.links]
    monkeypatch.setattr(engines[1].chain, "links", links)
    samples = speak(engines, [Chunk(TEXT, ends_sentence=True)], decoder_step=17)
    assert snr_db(samples, piper_tts(piper_voice(), TEXT)) < 60


def test_noise_follows_the_seed_and_not_the_step_size(engines):
    chunks = chunks_of(f"{TEXT} Yes.", family.read_card(piper_voice()).chunking)
    noisy = replace(SPEC, temperature=None, seed=1)
    samples = speak(engines, chunks, noisy)
    assert snr_db(speak(engines, chunks, noisy, 23, 40), samples) > 60
    other = speak(engines, chunks, replace(noisy, seed=2))
    assert snr_db(other[:40_000], samples[:40_000]) < 10


def test_both_stages_resume_from_the_journal_at_any_frame(engines):
    card, noisy = family.read_card(piper_voice()), replace(SPEC, temperature=None, seed=1)
    text = [Input(chunks_of(f"{TEXT} Yes.", card.chunking), end=True)]
    frames = run(engines[0], noisy, text)
    samples, hop = run(engines[1], noisy, [Input((), frames.tobytes(), True)]), 256
    for count in (1, 30, 150, len(frames) - 1):
        resumed = run(engines[0], replace(noisy, num_done_frames=count), text, 40)
        np.testing.assert_allclose(resumed, frames[count:], atol=1e-3)
        journal = Journal(card)
        journal.add_frames(frames.tobytes(), is_last=True)
        journal.num_samples = count * hop
        resume, messages = journal.for_decoder()
        rest = run(engines[1], noisy, [Input((), m.frames, m.end) for m in messages])
        np.testing.assert_allclose(
            rest[resume.context_frames * hop :], samples[count * hop :], atol=1e-4
        )


def test_chunking_does_not_stretch_the_speech(engines):
    policy = family.read_card(piper_voice()).chunking

    def count_frames(split):
        inputs = ([Input(split(text), end=True)] for text in SENTENCES[:8])
        return sum(len(run(engines[0], SPEC, item)) for item in inputs)

    whole = count_frames(lambda text: [Chunk(text, ends_sentence=True)])
    assert count_frames(lambda text: chunks_of(text, policy)) == pytest.approx(whole, rel=0.04)


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_chunks_say_the_same_phonemes_as_the_whole_sentence(size):
    phonemizer = Phonemizer(family.config_path(piper_voice()))
    # Stress can depend on words past the look-ahead.
    ignored = {phonemizer.config.phoneme_id_map[mark][0] for mark in "ˈˌ_"}
    for text in (*SENTENCES, "It was in the box of the man at the end, for $1,250 or so."):
        sentence, said = Sentence(phonemizer), []
        for chunk in chunks_of(text, ChunkPolicy((size,), lookahead=2)):
            for phrase in sentence.extend(chunk):
                said += phrase.ids[phrase.start : phrase.stop]
        whole = phonemizer.phrase(phonemizer.phonemes(text), 0, None).ids
        assert [i for i in said if i not in ignored] == [i for i in whole if i not in ignored], text


def test_odd_text_is_spoken_and_never_logged(engines, caplog):
    caplog.set_level(logging.DEBUG)
    chunks = chunks_of("Say [[[h]] ก ☃ привет 你好 now. ! ! ' ", ChunkPolicy((2,), 2))
    assert len(speak(engines, chunks)) > 22_050
    assert not [record for record in caplog.records if record.name.startswith("piper")]


@pytest.fixture(scope="module")
def two_speaker_voice(tmp_path_factory):
    """Piper's own network with random weights, exported as its trainer does."""
    from piper.train.vits.models import SynthesizerTrn

    torch.manual_seed(0)
    network = SynthesizerTrn(
        256, 65, 8, 16, 16, 32, 2, 1, 3, 0.0, "1", (3, 7), ((1, 3, 5), (1, 3, 5)),
        (8, 4), 32, (16, 8), n_speakers=2, gin_channels=8,
    ).eval()  # fmt: skip
    for parameter in network.flow.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)

    def infer(ids, lengths, scales, sid):
        return network.infer(ids, lengths, sid, scales[0], scales[1], scales[2])[0].unsqueeze(1)

    network.forward = infer
    path = tmp_path_factory.mktemp("voice") / "duo.onnx"
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            (torch.randint(100, (1, 20)), torch.tensor([20]), torch.ones(3), torch.tensor([0])),
            path,
            dynamo=False,
            opset_version=15,
            input_names=["input", "input_lengths", "scales", "sid"],
            output_names=["output"],
            dynamic_axes={"input": {1: "phonemes"}, "output": {3: "time"}},
        )
    config = json.loads(family.config_path(piper_voice()).read_bytes())
    config |= {"num_speakers": 2, "speaker_id_map": {"bea": 1, "al": 0}}
    family.config_path(path).write_text(json.dumps(config))
    return path


def test_a_voice_with_several_speakers_and_another_shape(two_speaker_voice):
    card = family.read_card(two_speaker_voice)
    assert (list(card.voices), card.samples_per_frame) == (["al", "bea"], 32)
    chunks, spec = [Chunk(TEXT, ends_sentence=True)], replace(SPEC, voice="bea")
    samples = speak(load(two_speaker_voice), chunks, spec, 30, 17)
    assert snr_db(samples, piper_tts(two_speaker_voice, TEXT, speaker_id=1)) > 60
    assert snr_db(samples[:2000], piper_tts(two_speaker_voice, TEXT, speaker_id=0)[:2000]) < 40


def test_a_voice_that_the_rewrites_do_not_fit_runs_as_exported(two_speaker_voice, monkeypatch):
    write = encoder.inverse_spline
    monkeypatch.setattr(encoder, "inverse_spline", lambda *args: write(*args[:-2], 4, args[-1]))
    monkeypatch.setattr(encoder.Attention, "write", lambda *args: None)
    monkeypatch.setattr(layers, "_KNOWN_OPS", set())
    monkeypatch.setattr("serve_app.models.piper.graph.without_no_ops", lambda net, masks: net)
    engines = load(two_speaker_voice)
    assert [len(engine.chain.links) for engine in engines] == [1, 1]
    samples = speak(engines, [Chunk(TEXT, ends_sentence=True)], replace(SPEC, voice="bea"), 30, 17)
    assert snr_db(samples, piper_tts(two_speaker_voice, TEXT, speaker_id=1)) > 60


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
def test_carried_state_forgets_a_stand_in_and_stays_small(two_speaker_voice, stage):
    graph, rng = VoiceGraph(two_speaker_voice), np.random.default_rng(0)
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


@pytest.mark.parametrize("word", ["😂" * 16, "777777777777", "a" + "漢" * 14])
def test_words_of_very_many_phonemes_are_encoded_in_bounded_phrases_that_lose_none(word):
    phonemizer, text = Phonemizer(family.config_path(piper_voice())), "So " + f"{word} " * 12
    phrases = list(Sentence(phonemizer).extend(Chunk(text, ends_sentence=True)))
    assert max(len(phrase.ids) for phrase in phrases) < 620
    said = [symbol for phrase in phrases for symbol in phrase.ids[phrase.start : phrase.stop]]
    assert said == phonemizer.phrase(phonemizer.phonemes(text), 0, None).ids


def test_phonemising_leaves_no_object_behind():
    phonemizer = Phonemizer(family.config_path(piper_voice()))
    expected = phonemizer.phonemes("One, two, three.")
    before = sys.getallocatedblocks()
    assert all(phonemizer.phonemes("One, two, three.") == expected for _ in range(1000))
    assert sys.getallocatedblocks() - before < 500  # The bridge alone leaves 6,000 or more.
