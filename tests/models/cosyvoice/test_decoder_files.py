"""The decoder's checkpoint files, and the registered voices that it reads with them."""

import math
import shutil

import numpy as np
import pytest
import torch

from serve_app.errors import RequestError, SetupError
from serve_app.gpu_check.families.cosyvoice_decoder import flow_shapes, vocoder_shapes
from serve_app.models.base import EngineOptions, Input, StreamSpec
from serve_app.models.cosyvoice.decoder.engine import FlowEngine
from serve_app.models.cosyvoice.decoder.files import check_files, file_names
from serve_app.models.cosyvoice.decoder.flow import FLOWS
from serve_app.models.cosyvoice.decoder.reference import ReferenceEncoder, SpeechTokenizer
from serve_app.models.cosyvoice.decoder.vocoder import WindowVocoder
from serve_app.models.runtime.weights import Weights
from serve_app.voices.store import VoiceStore
from tests.support.families.cosyvoice_decoder import write_decoder
from tests.support.qwen3_clips import to_pcm, voiced

OPTIONS = EngineOptions(max_streams=4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_decoder(path := tmp_path_factory.mktemp("decoder"), 3)
    return path


@pytest.fixture
def copy(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "copy")


@pytest.mark.parametrize(
    ("version", "table", "build", "counts"),
    [
        (3, flow_shapes, FLOWS[3], (330, 332_257_120)),
        (2, flow_shapes, FLOWS[2], (1121, 112_549_360)),
        (3, vocoder_shapes, lambda weights: WindowVocoder(weights, 3), (328, 20_779_887)),
        (2, vocoder_shapes, lambda weights: WindowVocoder(weights, 2), (328, 20_821_295)),
    ],
)
def test_every_tensor_of_the_real_shapes_is_used(version, table, build, counts):
    shapes = table(version, is_tiny=False)
    assert (len(shapes), sum(map(math.prod, shapes.values()))) == counts
    tensors = {name: torch.empty(shape, device="meta") for name, shape in shapes.items()}
    build(weights := Weights(tensors, torch.device("meta"), "float32", ""))
    assert weights.num_claimed_bytes == weights.num_bytes


@pytest.mark.parametrize("name", file_names(3))
def test_a_cut_or_missing_file_is_named_before_start_up(copy, name):
    check_files(copy, 3)
    (copy / name).write_bytes((copy / name).read_bytes()[:5000])
    with pytest.raises(SetupError, match=f"{name} is damaged"):
        check_files(copy, 3)
    (copy / name).unlink()
    with pytest.raises(SetupError, match=f"{name} is missing"):
        check_files(copy, 3)


def test_a_file_in_anothers_place_is_named(copy):
    shutil.copy(copy / "speech_tokenizer_v3.onnx", copy / "campplus.onnx")
    with pytest.raises(SetupError, match=r"campplus\.onnx is damaged: it takes 2 inputs"):
        check_files(copy, 3)
    with pytest.raises(SetupError, match=r"flow\.pt is damaged: it has no tensor encoder"):
        FlowEngine.load(copy, 2, OPTIONS)


def test_the_other_versions_vocoder_is_named(copy):
    shapes = vocoder_shapes(2, is_tiny=True)
    torch.save({name: torch.ones(shape) for name, shape in shapes.items()}, copy / "hift.pt")
    with pytest.raises(SetupError, match=r"hift\.pt is not CosyVoice 3's"):
        FlowEngine.load(copy, 3, OPTIONS)


def test_a_vocoder_saved_by_training_loads(copy):
    tensors = {f"generator.{name}": value for name, value in torch.load(copy / "hift.pt").items()}
    torch.save(tensors | {"discriminator.weight": torch.ones(1), "epoch": 3}, copy / "hift.pt")
    assert FlowEngine.load(copy, 3, OPTIONS).num_fitting == 4


@pytest.mark.parametrize(("seconds", "num_tokens"), [(1.03, 25), (30.4, 750)])
def test_a_clip_gives_both_stages_the_same_tokens_and_two_mels_for_each(
    folder, seconds, num_tokens
):
    samples = torch.from_numpy(voiced(seconds))
    tokens, mel, speaker = ReferenceEncoder(folder, 3)(samples)
    assert (tokens.shape, mel.shape, speaker.shape) == ((num_tokens,), (2 * num_tokens, 80), (192,))
    assert torch.equal(tokens, SpeechTokenizer(folder, 3)(samples))


def test_a_registered_voice_is_read_once_for_all_its_streams(folder, tmp_path):
    store, (low, high) = VoiceStore(tmp_path), (to_pcm(voiced(2.7, hertz)) for hertz in (110, 260))
    low, high = (store.add("me", f"v{i}", pcm, "", "en", 9).id for i, pcm in enumerate([low, high]))
    engine = FlowEngine.load(folder, 3, EngineOptions(max_streams=4, voices_dir=tmp_path))

    def speak(*clones):
        streams = [engine.open(StreamSpec("default", "auto", clone=clone)) for clone in clones]
        results, num_silent_rows = {}, 0
        for stream in streams:
            stream.push(Input(frames=bytes(6), end=True))
        while left := [stream for stream in streams if stream not in results]:
            for stream, result in engine.step(dict.fromkeys(left, 25)).items():
                if isinstance(result, RequestError) or result.finished:
                    results[stream] = result
                    engine.close(stream)
                else:
                    num_silent_rows += 1
        return [results[stream] for stream in streams], num_silent_rows

    (first, second, other, removed), num_chunks_read = speak(low, low, high, low[:-4] + "0000")
    assert num_chunks_read == 2 + 2 and "was removed" in removed.message
    np.testing.assert_allclose(first.data, second.data, atol=1e-5)
    assert np.abs(first.data - other.data).max() > 1e-2
    (again,), num_chunks_read = speak(low)
    assert num_chunks_read == 0
    np.testing.assert_allclose(again.data, first.data, atol=1e-5)
