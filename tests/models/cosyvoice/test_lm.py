"""CosyVoice's LM: against the makers' tokens, and the same however it is run."""

import math
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch

from serve_app.errors import Status
from serve_app.gpu_check.families import cosyvoice as random_model
from serve_app.gpu_check.stand_ins import TokenPerWord
from serve_app.models.base import EngineOptions, Input, LeadIn, StreamSpec
from serve_app.models.cosyvoice.config import VERSIONS
from serve_app.models.cosyvoice.decoder.shape import MAX_FRAMES, MUTE, TOKEN_MASK
from serve_app.models.cosyvoice.lm.engine import QWEN, build_lm
from serve_app.models.runtime import products
from serve_app.models.runtime.backbones import build
from serve_app.models.runtime.weights import Weights
from serve_app.text.chunks import Chunk
from tests.models.test_qwen3_graphs import trace
from tests.support.engines import drain
from tests.support.families.cosyvoice_lm import CASES, TEXT, eventful_tensors

MAKERS = np.load(Path(__file__).parent / "lm_outputs/tokens.npz")
LIVE, READER = CASES["live"], TokenPerWord()
tensors_of = cache(eventful_tensors)


def new_engine(version, tensors=None, shape=None, device="cpu", backbone="torch"):
    shape = shape or f"cosyvoice{version}-tiny"
    weights = Weights(tensors or tensors_of(version), torch.device(device), "auto", "llm.pt")
    sizes = random_model.qwen_config(shape), READER, random_model.num_text_tokens(shape)
    options = EngineOptions(max_streams=len(CASES), backbone=backbone)
    return build_lm(VERSIONS[version], *sizes, weights, options)


engine_of = cache(new_engine)


def start(engine, case, **fields):
    stream = engine.open(StreamSpec("default", "auto", case.instruction, case.seed, **fields))
    if case.transcript:
        stream.voice = torch.tensor(READER.encode(case.transcript)), torch.from_numpy(case.clip)
    return stream


def inputs_of(case, text=TEXT):
    if not case.is_live:
        return [Input([Chunk(text)], end=True)]
    return [*(Input([Chunk(f"{word} ")]) for word in text.split()), Input(end=True)]


def frames_of(engine, case, **fields):
    stream, pieces = start(engine, case, **fields), []
    for item in inputs_of(case):
        stream.push(item)
        pieces += drain(engine, stream, 1)
    return np.concatenate(pieces)[:, 0]


def together(engine, after_step=lambda streams: None):
    """All the cases in one batch, each with all its text there."""
    streams = {start(engine, case): name for name, case in CASES.items()}
    for stream, name in streams.items():
        for item in inputs_of(CASES[name]):
            stream.push(item)
    made = {name: [] for name in CASES}
    while streams:
        for stream, output in engine.step(dict.fromkeys(streams, 1)).items():
            made[streams[stream]] += (output.data[:, 0] & TOKEN_MASK).tolist()
            if output.finished:
                engine.close(stream)
                del streams[stream]
        after_step(list(streams))
    return made


def makers(version):
    return {name: MAKERS[f"{version} {name}"].tolist() for name in CASES}


@pytest.mark.parametrize("version", VERSIONS)
def test_a_batch_draws_the_makers_tokens(version):
    assert together(engine_of(version)) == makers(version)


def test_text_that_comes_late_changes_nothing():
    assert (frames_of(engine_of(3), LIVE) & TOKEN_MASK).tolist() == makers(3)["live"]


def test_one_wrong_layer_shows():
    name = f"{QWEN}.layers.1.self_attn.k_proj.bias"
    engine = new_engine(3, tensors_of(3) | {name: torch.zeros_like(tensors_of(3)[name])})
    assert (frames_of(engine, LIVE) & TOKEN_MASK).tolist() != makers(3)["live"]


def test_a_resumed_stream_knows_where_the_fills_were():
    engine = engine_of(3)
    whole = frames_of(engine, LIVE)
    after_fill = np.flatnonzero(whole > TOKEN_MASK)[0]
    for count in (after_fill, after_fill + 1, len(whole) - 1):
        rest = frames_of(engine, LIVE, num_done_frames=count, done_frames=whole[:count].tobytes())
        np.testing.assert_array_equal(rest, whole[count:])


def test_streams_that_lose_their_cache_go_on_unchanged(monkeypatch):
    position_bytes = 4 * random_model.qwen_config("-tiny").kv_values_per_position
    monkeypatch.setattr(build, "_cache_bytes", lambda *_: 256 * position_bytes)
    engine, dropped = new_engine(3), set()

    def note_drops(streams):
        dropped.update(stream for stream in streams if stream.drawn and not stream.num_positions)

    assert together(engine, note_drops) == makers(3)
    assert dropped and engine.backbone.num_free_blocks == engine.backbone.num_blocks


def test_a_recorded_head_and_sampler_equal_the_eager_ones(monkeypatch):
    monkeypatch.setattr(products, "_can_pack", lambda weight: False)
    engine = new_engine(2)
    engine.use_graphs(trace)
    assert together(engine) == makers(2)


def test_live_speech_starts_at_five_tokens_and_then_waits_for_five_more():
    engine = engine_of(2)
    stream = engine.open(StreamSpec("default", "auto"))
    for words, is_ready in [("a b c d ", False), ("e ", True), ("f g h i ", False), ("j ", True)]:
        stream.push(Input([Chunk(words)]))
        assert stream.is_ready == is_ready
        assert sum(map(len, drain(engine, stream, 1))) <= 15
    engine.close(stream)


@pytest.mark.parametrize(("version", "num_mute"), [(3, 2), (2, 0)])
def test_silence_beyond_five_frames_is_mute(version, num_mute):
    stream = engine_of(version).new_stream(StreamSpec("default", "auto"))
    frames = [stream.take(token) for token in [1, 2, 28, 29, 55, 7, 1, 2, 28, 29, 55, 1, 2]]
    assert [frame >= MUTE for frame in frames] == [False] * (13 - num_mute) + [True] * num_mute


@pytest.mark.parametrize(("num_words", "budget"), [(1, 75), (5, 100), (60, MAX_FRAMES)])
def test_speech_that_does_not_end_is_cut(num_words, budget):
    engine, text = engine_of(3), "word " * num_words
    stream = start(engine, CASES["whole"], done_frames=bytes(2 * (budget - 1)))
    stream.end_token = None
    stream.push(Input([Chunk(text)], end=True))
    output = engine.step({stream: 1})[stream]
    engine.close(stream)
    assert (output.num_frames, output.finished, output.truncated) == (1, True, True)


def test_bad_streams_fail_alone():
    name, (poison,) = f"{QWEN}.embed_tokens.weight", READER.encode("poison")
    table = tensors_of(3)[name].index_fill(0, torch.tensor([poison]), torch.inf)
    engine, whole = new_engine(3, tensors_of(3) | {name: table}), CASES["whole"]
    streams = [start(engine, whole) for _ in range(3)]
    for stream, text in zip(streams, ["poison", "long " * 2000, TEXT], strict=True):
        stream.push(*inputs_of(whole, text))
    results = engine.step(dict.fromkeys(streams, 1))
    poisoned, too_long, good = map(results.get, streams)
    assert (poisoned.status, too_long.status) == (Status.INTERNAL, Status.INVALID_ARGUMENT)
    assert good.data.item() == makers(3)["whole"][0]


@pytest.mark.parametrize(("transcript", "num_own"), [("", 0), ("This is what", 20)])
def test_a_lead_in_is_the_makers_clip_or_the_rest_of_it(transcript, num_own):
    case, engine = CASES["cloned"], engine_of(3)
    frames = np.append(case.clip[num_own:], MUTE | 1).astype("<u2").tobytes()
    lead_in = LeadIn(f"{case.transcript.removeprefix(transcript).strip()} ", frames)
    stream = engine.open(StreamSpec("default", "auto", seed=case.seed, lead_in=lead_in))
    if transcript:
        stream.voice = torch.tensor(READER.encode(transcript)), torch.tensor(case.clip[:num_own])
    stream.push(*inputs_of(case))
    made = np.concatenate(drain(engine, stream, 1))[:, 0]
    assert (made & TOKEN_MASK).tolist() == makers(3)["cloned"]


def test_a_lead_in_that_leaves_no_room_for_the_speech_is_left_out():
    made = frames_of(engine_of(3), CASES["whole"], lead_in=LeadIn("Long ago. ", bytes(2 * 1300)))
    assert (made & TOKEN_MASK).tolist() == makers(3)["whole"]


def test_an_instruction_takes_the_place_of_the_clip():
    cloned = CASES["instructed"]._replace(transcript="The clip.", num_clip_frames=9)
    assert (frames_of(engine_of(3), cloned) & TOKEN_MASK).tolist() == makers(3)["instructed"]


@pytest.mark.parametrize(("version", "counts"), [(3, (293, 642_283_136)), (2, (295, 641_938_468))])
def test_the_real_shapes_load_with_every_tensor_accounted_for(version, counts, monkeypatch):
    monkeypatch.setattr(build, "allowed_bytes", lambda _: 50 * 2**30)
    sizes = random_model.lm_shapes(shape := f"cosyvoice{version}")
    assert (len(sizes), sum(map(math.prod, sizes.values()))) == counts
    tensors = {name: torch.empty(size, device="meta") for name, size in sizes.items()}
    assert new_engine(version, tensors, shape, "meta").runs_on == "torch/meta/float32"


@pytest.mark.parametrize(("version", "starts_early"), [(2, False), (3, True)])
def test_an_instruction_is_never_spoken_over(version, starts_early):
    engine = engine_of(version)
    stream = engine.open(StreamSpec("default", "auto", "Speak in a low and very slow voice."))
    stream.push(Input([Chunk("one two three four five six seven ")]))
    assert stream.is_ready == starts_early
    stream.push(Input(end=True))
    assert stream.is_ready
    engine.close(stream)
