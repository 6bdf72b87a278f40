"""VibeVoice's files: the real shape, damage, the voices' pickles, and what is downloaded."""

import hashlib
import json
import math
import shutil
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import torch
from huggingface_hub import constants
from safetensors.torch import load_file, save_file

from serve_app.errors import SetupError
from serve_app.gpu_check.families import vibevoice as random_model
from serve_app.gpu_check.families.vibevoice import SHAPES, VOICE, draw_voice, tensor_sizes
from serve_app.models.base import EngineOptions
from serve_app.models.runtime.weights import Weights
from serve_app.models.vibevoice import family, parts, sources, voice_files
from serve_app.models.vibevoice.config import CONFIG, WEIGHTS, parse_config
from serve_app.models.vibevoice.decoder import Decoder
from serve_app.models.vibevoice.lm_engine import LmEngine
from tests.models.test_files import DAMAGE
from tests.support.families.vibevoice import OTHER_VOICE, pickled

REAL, TINY = (parse_config(values) for values in SHAPES.values())
VOICE_FILE = f"voices/{VOICE}.pt"


def open_model(source):
    path = family.locate(str(source))
    card = family.read_card(path)
    family.check(path)
    return card


def test_the_real_shape_loads_with_every_tensor_accounted_for(monkeypatch):
    sizes = tensor_sizes("vibevoice")
    assert (len(sizes), sum(map(math.prod, sizes.values()))) == (605, 1_017_626_724)
    tensors = {name: torch.empty(size, device="meta") for name, size in sizes.items()}
    weights = Weights(tensors, torch.device("meta"), "bfloat16", "the real shape")
    monkeypatch.setattr("serve_app.models.runtime.backbones.build._cache_bytes", lambda n, *_: n)
    voices = {VOICE: draw_voice(REAL, VOICE)}
    LmEngine(REAL, None, voices, weights, EngineOptions(max_streams=1))
    Decoder(REAL.decoder, weights, 1)
    weights.check_all_used(except_under=(f"{parts.UPPER}.embed_tokens.weight",))
    card = random_model.card("vibevoice")
    assert (card.samples_per_frame, card.frame_bytes, card.decoder.context_frames) == (
        3200,
        256,
        58,
    )


def test_the_card(folder):
    card = open_model(folder)
    assert list(card.voices.items()) == [(VOICE, "en"), (OTHER_VOICE, "es")]
    assert card.wants_watermark and not card.voice_needs.clones


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", [CONFIG, WEIGHTS, "vocab.json", VOICE_FILE])
def test_a_damaged_file_is_named(folder, name, damage):
    DAMAGE[damage](folder / name)
    if (name, damage) == (VOICE_FILE, "missing"):
        assert list(open_model(folder).voices) == [OTHER_VOICE]
        return
    with pytest.raises(SetupError, match=f"model/{name} is (missing|damaged)"):
        open_model(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda config: config.update(model_type="vibevoice"), "no other VibeVoice"),
        (lambda config: config["acoustic_tokenizer_config"].update(causal=False), "config.causal"),
        (lambda config: config["decoder_config"].pop("rope_theta"), "it has no 'rope_theta'"),
        (lambda config: config["decoder_config"].update(hidden_size=32), "_woman.pt was made for"),
    ],
)
def test_another_model_is_refused(folder, change, message):
    change(config := json.loads((folder / CONFIG).read_text()))
    (folder / CONFIG).write_text(json.dumps(config))
    with pytest.raises(SetupError, match=message):
        open_model(folder)


@pytest.mark.parametrize(
    ("load", "part"), [(family.load_lm, parts.HEAD), (family.load_decoder, parts.DECODER)]
)
def test_an_unknown_tensor_stops_the_load(vibevoice, folder, load, part):
    save_file(load_file(vibevoice / WEIGHTS) | {f"{part}.new": torch.ones(1)}, folder / WEIGHTS)
    with pytest.raises(SetupError, match=f"such as {part}.new"):
        load(folder, EngineOptions(max_streams=1))


def test_it_claims_no_other_model(tmp_path):
    (tmp_path / CONFIG).write_text('{"model_type": "qwen3_tts"}')
    for source in (tmp_path, tmp_path / CONFIG, "Qwen/Qwen3-TTS-12Hz-0.6B-Base", "nonsense"):
        assert family.locate(str(source)) is None


def test_a_voice_is_unpickled_once(folder, cache, monkeypatch):
    first = voice_files.load_voice(folder / VOICE_FILE)
    for part, drawn in zip(first, draw_voice(TINY, VOICE), strict=True):
        assert np.array_equal(part, torch.tensor(drawn).bfloat16().float())
    with monkeypatch.context() as patch:
        patch.delattr(voice_files, "read_archive")
        assert all(map(np.array_equal, voice_files.load_voice(folder / VOICE_FILE), first))
    (converted,) = cache.glob("converted/*.safetensors")
    DAMAGE["cut short"](converted)
    assert all(map(np.array_equal, voice_files.load_voice(folder / VOICE_FILE), first))


@pytest.mark.parametrize(
    "name", ["builtins\nlist", "torch\nload", "transformers.cache_utils\nCache"]
)
def test_a_pickle_that_names_any_other_global_is_refused(folder, name):
    (folder / VOICE_FILE).write_bytes(pickled(draw_voice(TINY, VOICE), cache_class=name))
    with pytest.raises(SetupError, match=f"{VOICE}.pt is damaged: it names .* not allowed"):
        open_model(folder)


def test_a_pickle_runs_nothing(folder, tmp_path):
    with zipfile.ZipFile(folder / VOICE_FILE, "w") as archive:
        archive.writestr("voice/data.pkl", f"cos\nmkdir\n(V{tmp_path / 'made'}\ntR.")
    with pytest.raises(SetupError, match="it names os.mkdir"):
        open_model(folder)
    assert not (tmp_path / "made").exists()


def test_a_local_folder_is_not_written_to_and_needs_no_cache(folder, cache):
    cache.parent.write_text("")  # Not even root can make a folder in a file.
    before = sorted(folder.rglob("*"))
    assert len(open_model(folder).voices) == 2
    assert family.load_lm(folder, EngineOptions(max_streams=1)).runs_on == "torch/cpu/float32"
    assert sorted(folder.rglob("*")) == before


def test_an_empty_voices_folder_is_named(folder):
    for path in folder.glob("voices/*"):
        path.unlink()
    with pytest.raises(SetupError, match="model/voices has no voice"):
        open_model(folder)


@pytest.fixture
def published(folder, tmp_path, monkeypatch):
    """The two hub repositories in the cache, and the voices on a loopback server. Gives its log."""
    for repo, names in (
        (family.EXAMPLE, [CONFIG, WEIGHTS]),
        (sources.TOKENIZER_REPO, ["vocab.json", "merges.txt"]),
    ):
        root = tmp_path / "hub" / f"models--{repo.replace('/', '--')}"
        (root / "refs").mkdir(parents=True)
        (root / "refs/main").write_text("a" * 40)
        (snapshot := root / "snapshots" / ("a" * 40)).mkdir(parents=True)
        for name in names:
            shutil.move(folder / name, snapshot)
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    pins = {p.stem: hashlib.sha256(p.read_bytes()).hexdigest() for p in folder.glob("voices/*")}
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(sources, "VOICES_URL", f"http://127.0.0.1:{server.server_port}/voices")
    monkeypatch.setattr(sources, "VOICE_SHA256", pins)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    yield asked
    server.shutdown()
    server.server_close()


def test_its_name_brings_the_voices_once(published, cache):
    card = open_model(family.EXAMPLE)
    assert (card.name, list(card.voices)) == ("VibeVoice-Realtime-0.5B", [VOICE, OTHER_VOICE])
    assert len(published) == len(list(cache.glob("converted/*"))) == 2
    assert family.load_lm(family.locate(card.name), EngineOptions(max_streams=1)).max_streams == 1
    assert len(published) == 2
    DAMAGE["cut short"](cache / VOICE_FILE)
    assert open_model(family.EXAMPLE) == card and published[2:] == [f"/{VOICE_FILE}"]


@pytest.mark.parametrize(("damage", "message"), [("missing", "404"), ("cut short", "SHA-256")])
def test_a_wrong_download_is_named_and_not_kept(published, folder, cache, damage, message):
    DAMAGE[damage](folder / VOICE_FILE)
    with pytest.raises(SetupError, match=f"{VOICE}.pt.*{message}"):
        open_model(family.EXAMPLE)
    assert not (cache / VOICE_FILE).exists()


def test_offline_it_asks_for_nothing(published, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(SetupError, match="HF_HUB_OFFLINE is set"):
        open_model(family.EXAMPLE)
    assert not published
