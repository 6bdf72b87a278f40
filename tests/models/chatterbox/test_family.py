"""The files, the LM's own rules, and speech through a router."""

import math
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from serve_app.config import STAGES
from serve_app.errors import SetupError, Status
from serve_app.gpu_check.families import chatterbox as tables
from serve_app.gpu_check.stand_ins import TokenPerWord
from serve_app.models.base import EngineOptions, Input, StreamSpec
from serve_app.models.chatterbox import config, family, lm
from serve_app.models.chatterbox.cloning.campplus import CamPlusPlus
from serve_app.models.chatterbox.cloning.speech_tokenizer import SpeechTokenizer
from serve_app.models.chatterbox.cloning.voice_encoder import VoiceEncoder
from serve_app.models.chatterbox.decoder.synthesis import Flow, Voicing
from serve_app.models.chatterbox.lm_stream import FIRST_TEXT_ROW
from serve_app.models.runtime.weights import Weights
from serve_app.text.chunks import Chunk
from serve_app.voices.store import VoiceStore
from tests.support.engines import run
from tests.support.families.chatterbox import saved_voice
from tests.support.hearing import hear
from tests.support.qwen3_clips import to_pcm, voiced
from tests.support.recording import Recording
from tests.support.rig import UNHURRIED, family_cluster

SPEC, OPTIONS = StreamSpec("default", "en", seed=1), EngineOptions(max_streams=2, backbone="torch")
TEXT = [Input([Chunk("Ten words are enough for a sentence of this kind.")], end=True)]
REAL, TINY = tables.SHAPES["chatterbox"], tables.SHAPES["chatterbox-tiny"]
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def voices(tmp_path_factory):
    return tmp_path_factory.mktemp("voices")


@pytest.fixture(scope="module")
def engines(folder, voices):
    options = replace(OPTIONS, voices_dir=voices)
    loaded = family.load_lm(folder, options), family.load_decoder(folder, options)
    return dict(zip(STAGES, loaded, strict=True))


@pytest.fixture
def copy(folder, tmp_path):
    """Its files are links, to be replaced and not written."""
    return shutil.copytree(folder, tmp_path / "copy", copy_function=os.symlink)


def test_it_claims_only_its_own(folder, tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text("{}")
    monkeypatch.setattr(family, "fetch", lambda repo, names, _: [folder / name for name in names])
    for source in str(folder), "ResembleAI/chatterbox-turbo", "Chatterbox-Turbo":
        assert family.locate(source) == folder
    assert not any(map(family.locate, [str(tmp_path), "ResembleAI/chatterbox", "Qwen/Qwen3-TTS"]))


def test_the_card_and_the_check_need_no_torch(folder):
    code = (
        "import sys, pathlib; from serve_app.models.chatterbox import family;"
        "path = pathlib.Path(sys.argv[1]); family.check(path); card = family.read_card(path);"
        "print('torch' in sys.modules, len(card.tags), {'laugh', 'clear throat'} < card.tags)"
    )
    said = subprocess.check_output([sys.executable, "-c", code, folder], text=True)
    assert said.split() == ["False", "19", "True"]


@pytest.mark.parametrize("name", config.ALL_FILES)
def test_a_missing_or_damaged_file_is_named(copy, name):
    with (copy / name).open("rb") as file:
        start = file.read(200)
    (copy / name).unlink()
    with pytest.raises(SetupError, match=f"{name} is missing"):
        family.check(copy)
    (copy / name).write_bytes(start + b"\xff")
    with pytest.raises(SetupError, match=f"{name} is damaged"):
        family.check(copy)


@pytest.mark.parametrize(
    "change",
    [
        {"tokens": torch.full([250], 7000)},
        {"mel": torch.zeros(20, 80)},
        {"speaker": torch.zeros(9)},
    ],
)
def test_a_voice_file_that_does_not_fit_is_named(copy, change):
    lm_voice, flow_voice = tables.random_voice()
    (copy / "conds.pt").unlink()
    torch.save(saved_voice(lm_voice, flow_voice._replace(**change)), copy / "conds.pt")
    with pytest.raises(SetupError, match="conds.pt is damaged"):
        family.load_decoder(copy, OPTIONS)


def test_the_ten_step_decoder_is_refused_in_the_two_step_ones_place(copy):
    tensors = load_file(path := copy / config.DECODER_WEIGHTS)
    del tensors["flow.decoder.estimator.time_embed_mixer.weight"]
    path.unlink()
    save_file(tensors, path)
    with pytest.raises(SetupError, match=f"{path.name} .* no tensor .*time_embed_mixer"):
        family.load_decoder(copy, OPTIONS)


def test_the_real_shapes_have_the_published_counts():
    decoder = tables.decoder_shapes(REAL) | tables.cloning_shapes(REAL)
    files = tables.lm_shapes(REAL), decoder, tables.voice_encoder_shapes(REAL)
    counts = [(len(shapes), sum(map(math.prod, shapes.values()))) for shapes in files]
    assert counts == [(299, 478_862_755), (2491, 266_139_345), (16, 1_423_618)]


def test_the_real_shapes_load_with_every_tensor_used_or_known():
    def hollow(shapes):
        tensors = {name: torch.empty(size, device="meta") for name, size in shapes.items()}
        return Weights(tensors, torch.device("meta"), "float32", "real")

    decoder = hollow(shapes := tables.decoder_shapes(REAL) | tables.cloning_shapes(REAL))
    Flow(decoder, 10), Voicing(decoder), SpeechTokenizer(decoder), CamPlusPlus(decoder)
    counters = (name for name in shapes if name.endswith("num_batches_tracked"))
    decoder.check_all_used(except_under=("tokenizer._mel_filters", "tokenizer.window", *counters))
    VoiceEncoder(hollow(tables.voice_encoder_shapes(REAL)))
    # The LM's layers are all alike, and the small one has the names of the first two.
    assert tables.lm_shapes(replace(REAL, lm_layers=2)).keys() == tables.lm_shapes(TINY).keys()


def lm_with(**biases):
    tensors = tables.random_lm(TINY)
    for token, bias in biases.items():
        tensors["speech_head.bias"][getattr(config, token)] = bias
    voice = tables.random_voice(20)[0]
    return lm.build(Weights(tensors, CPU, "float32", "random"), TokenPerWord(), voice, OPTIONS)


def test_drawn_start_tokens_are_journalled_and_the_closing_silence_resumes():
    engine = lm_with(START=15)
    frames = run(engine, SPEC, TEXT).ravel()
    assert frames[0] >> config.TOKEN_BITS == 7 and frames[-3:].tolist() == [config.STOP] * 3
    for count in 1, len(frames) - 2:
        resumed = replace(SPEC, num_done_frames=count, done_frames=frames[:count].tobytes())
        assert run(engine, resumed, TEXT).ravel().tolist() == frames[count:].tolist()


def test_a_segment_that_never_stops_is_cut_by_the_length_of_its_text():
    engine = lm_with(STOP=-1e4)
    stream = engine.open(SPEC)
    stream.push(Input([Chunk("Hello.")], end=True))
    while not (stream in (results := engine.step({stream: 1})) and results[stream].finished):
        pass
    assert results[stream].truncated and 100 < stream.num_frames < 150


def test_the_penalty_only_weighs_what_top_p_leaves():
    logits = torch.full([2, 6563], -50.0)
    logits[:, :2] = torch.tensor([[30, 26], [30, 29.5]])
    is_seen = (torch.arange(6563) == 0).expand(2, -1)
    alone, shared = lm.chances(logits, torch.ones(2), is_seen)[:, 0].tolist()
    assert alone == 1 and shared == pytest.approx(1 / (1 + math.exp(29.5 - 25)), 1e-4)


def test_a_recorded_sampler_equals_the_eager_one():
    def inputs(seed):
        torch.manual_seed(seed)
        rules = torch.tensor([[1, 1, -1], [0, 0, -1], [0, 1, config.STOP]]).roll(seed, 0)
        return 4 * torch.randn(3, 6563), torch.arange(3), rules, torch.rand(3), torch.rand(3, 1)

    eager, sampler = lm.SpeechSampler(3, CPU), lm.SpeechSampler(3, CPU)
    recorded = Recording(sampler, buffers := inputs(0))
    eager(*inputs(0))
    for seed in 1, 1, 2:
        torch._foreach_copy_(buffers, inputs(seed))
        assert torch.equal(recorded(), eager(*inputs(seed)))


def speak(engines, spec):
    """The samples, or the error of the stage that failed."""
    item = TEXT[0]
    for engine in engines.values():
        stream, pieces, result = engine.open(spec), [], None
        stream.push(item)
        while not (result and result.finished):
            if isinstance(result := engine.step({stream: 50}).get(stream), Exception):
                engine.close(stream)
                return result
            pieces += [result.data] if result else []
        engine.close(stream)
        item = Input(frames=np.concatenate(pieces).tobytes(), end=True)
    return np.concatenate(pieces)


def test_registered_voices_speak_and_a_short_one_is_refused(engines, voices):
    clips = {"low": voiced(5.2, 110), "silent": np.zeros(125_000), "short": voiced(2)}
    add = VoiceStore(voices).add
    low, silent, short = (
        speak(engines, replace(SPEC, clone=add("", name, to_pcm(clip), "", "", 9).id))
        for name, clip in clips.items()
    )
    assert low.std() > 0.01 and silent.std() > 0.01
    assert not np.allclose(low[:9600], silent[:9600], atol=1e-3)
    assert short.status is Status.INVALID_ARGUMENT and "5 s or longer" in short.message


async def test_each_sentence_is_a_segment_and_keeps_its_tags(folder, engines, monkeypatch):
    opened, open_stream = [], engines["lm"].open
    monkeypatch.setattr(
        engines["lm"], "open", lambda spec: opened.append(open_stream(spec)) or opened[-1]
    )
    first, second = (
        "Yes. That was a good one [laugh] indeed. ",
        "And here [clear throat] comes the next.",
    )
    async with family_cluster(
        family.read_card(folder), engines, **UNHURRIED, watermark={"enabled": False}
    ) as rig:
        heard = await hear(rig, [first, second], seed=1)
    texts = [[row - FIRST_TEXT_ROW for row in s.rows if row >= FIRST_TEXT_ROW] for s in opened]
    assert [[token for token in text if token > 50_256] for text in texts] == [[50_275], [50_267]]
    assert heard.seconds == pytest.approx(sum(s.num_frames for s in opened) / 25, abs=0.04)
