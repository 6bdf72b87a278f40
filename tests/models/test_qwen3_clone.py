"""Cloning on both engines, against the makers' package: float32, temperature 0."""

import asyncio
import threading
import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
import torch

from serve_app.config import STAGES, Settings
from serve_app.errors import Status
from serve_app.models.base import EngineOptions, Input, LeadIn, StreamSpec
from serve_app.models.qwen3 import family
from serve_app.models.runtime.prompt_cache import PromptCache
from serve_app.replicas.placement import Replica
from serve_app.stages.load import CostModel
from serve_app.stages.runner import StageRunner
from serve_app.stages.scheduler import SCHEDULERS
from serve_app.stages.server import StageServer
from serve_app.text.chunks import Chunk
from serve_app.voices.store import VoiceStore
from tests.support.qwen3_clips import to_pcm, voiced
from tests.support.reference import run_reference
from tests.support.rig import UNHURRIED, Rig, Stage

MAX_FRAMES = 30
SHORT = "Good morning to you."
LONG = "One two three four five six seven eight nine ten, " * 3 + "and that is all there is to it."
VOICES = {
    "low": (to_pcm(voiced(1.3, 110)), ""),
    "high": (to_pcm(voiced(1.3, 260)), ""),
    "low-told": (to_pcm(voiced(1.3, 110)), "Hello there."),
    "high-told": (to_pcm(voiced(1.3, 260)), "Hello there."),
    # Longer than the windows of the codec's encoder and decoder.
    "long-told": (to_pcm(voiced(11.01, 180)), "This is what a much longer clip says."),
}


class Case(NamedTuple):
    voice: str
    text: str
    is_whole: bool
    language: str = "en"

    @property
    def inputs(self):
        if self.is_whole:
            return [Input([Chunk(self.text)], end=True)]
        return [*(Input([Chunk(f"{word} ")]) for word in self.text.split()), Input(end=True)]


CASES = [
    *(Case(voice, SHORT, True) for voice in VOICES),
    Case("low", SHORT, False, "auto"),
    Case("low-told", SHORT, False),  # The text ends within the clip's frames.
    Case("low-told", LONG, False, "auto"),  # It outlasts them.
]
SAID, SAID_CODES = "It was late.", np.random.default_rng(0).integers(2048, size=(14, 16))
LEAD_IN = LeadIn(f"{SAID} ", SAID_CODES.astype("<i2").tobytes())
LED_IN_VOICES, NUM_HEARD = ("low", "low-told"), 8


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("voices")


@pytest.fixture(scope="module")
def specs(folder):
    add = VoiceStore(folder).add
    ids = {name: add("", name, *voice, "", 99).id for name, voice in VOICES.items()}
    return {name: StreamSpec(name, "en", temperature=0, clone=ids[name]) for name in ids}


@pytest.fixture(scope="module")
def expected(checkpoints, folder):
    for name, (pcm, transcript) in VOICES.items():
        closing_silence = 12_000 if transcript else 0
        np.save(folder / name, np.pad(pcm / np.float32(32768), (0, closing_silence)))
    base = {"folder": checkpoints / "base"}
    jobs = {"encoded": ("encode_clip", base | {"clip": folder / "long-told.npy"})}
    for case in CASES:
        voice = {"clip": folder / f"{case.voice}.npy", "transcript": VOICES[case.voice][1]}
        language = {"en": "English", "auto": "Auto"}[case.language]
        speech = {"text": case.text, "whole": case.is_whole, "language": language}
        jobs[case] = "clone", base | voice | speech | {"max_frames": MAX_FRAMES}
    for name in LED_IN_VOICES:
        voice = {"clip": folder / f"{name}.npy", "transcript": VOICES[name][1]}
        said = {"said": SAID, "said_codes": SAID_CODES.tolist(), "num_heard": NUM_HEARD}
        jobs[name] = "clone_after", base | voice | said | {"text": f" {SHORT}", "max_frames": 8}
    return dict(zip(jobs, run_reference(*jobs.values()), strict=True))


# Kept to the end: when an engine is collected, vLLM drops state that a later one is using.
@pytest.fixture(scope="session")
def lm(checkpoints, folder):
    return family.load_lm(checkpoints / "base", EngineOptions(max_streams=4, voices_dir=folder))


@pytest.fixture(scope="module", params=["vllm", "torch"])
def any_lm(request, checkpoints, folder):
    if request.param == "vllm":
        return request.getfixturevalue("lm")
    options = EngineOptions(max_streams=4, voices_dir=folder, backbone="torch")
    return family.load_lm(checkpoints / "base", options)


@pytest.fixture(scope="module")
def decoder(checkpoints, folder):
    options = EngineOptions(max_streams=4, voices_dir=folder)
    return family.load_decoder(checkpoints / "base", options)


def run(engine, spec, inputs, max_frames=MAX_FRAMES):
    """The data, or the error. A step gives nothing while the voice is being prepared."""
    stream, outputs = engine.open(spec), []
    try:
        for item in inputs:
            stream.push(item)
            while stream.is_ready and sum(output.num_frames for output in outputs) < max_frames:
                if isinstance(output := engine.step({stream: 3}).get(stream), Exception):
                    return output
                outputs += [output] if output else []
                if output and output.finished:
                    break
    finally:
        engine.close(stream)
    return np.concatenate([output.data for output in outputs])


def as_frames(codes):
    return [Input(frames=codes.astype("<i2").tobytes(), end=True)]


def test_the_encoders_are_the_makers(lm, folder, expected):
    speaker, codes = expected["encoded"]
    ours = lm.clones._encode(torch.from_numpy(np.load(folder / "long-told.npy")), "Any.")
    np.testing.assert_allclose(ours.speaker, speaker, atol=1e-4, rtol=0)
    np.testing.assert_array_equal(ours.codes, codes)
    assert len(np.unique(codes, axis=0)) > 100


@pytest.mark.parametrize("case", CASES, ids=lambda c: f"{c.voice}-{len(c.text)}-{c.is_whole}")
def test_codes_and_samples_are_the_makers(any_lm, decoder, specs, expected, case):
    spec, (codes, samples) = replace(specs[case.voice], language=case.language), expected[case]
    np.testing.assert_array_equal(run(any_lm, spec, case.inputs), codes)
    ours = run(decoder, spec, as_frames(codes))
    # The makers cut the clip off by a ratio, whose rounding can leave one sample of it.
    np.testing.assert_allclose(ours, samples[-len(ours) :], atol=1e-4, rtol=0)
    assert len(ours) == len(codes) * 1920


@pytest.mark.parametrize("voice", LED_IN_VOICES)
def test_a_lead_in_is_the_makers_clip_made_longer(any_lm, decoder, specs, expected, voice):
    spec, (codes, samples) = replace(specs[voice], lead_in=LEAD_IN), expected[voice]
    np.testing.assert_array_equal(run(any_lm, spec, CASES[0].inputs, 8), codes)
    assert not np.array_equal(codes, expected[Case(voice, SHORT, True)][0][:8])
    ours = run(decoder, specs[voice], as_frames(np.concatenate([SAID_CODES[-NUM_HEARD:], codes])))
    np.testing.assert_allclose(ours[NUM_HEARD * 1920 :], samples, atol=1e-4, rtol=0)


def test_a_lead_in_that_leaves_no_room_for_the_speech_is_left_out(lm, specs, expected):
    spec = replace(specs["low-told"], lead_in=LEAD_IN._replace(frames=bytes(32 * 1200)))
    codes, _ = expected[Case("low-told", SHORT, True)]
    np.testing.assert_array_equal(run(lm, spec, CASES[0].inputs, 3), codes[:3])


def test_the_comparison_tells_clips_apart(decoder, specs, expected):
    openings = {expected[Case(voice, SHORT, True)][0][:2].tobytes() for voice in VOICES}
    assert len(openings) == len(VOICES)
    codes, samples = expected[Case("low-told", SHORT, True)]
    for other in ("low", "high-told"):
        wrong = run(decoder, specs[other], as_frames(codes))
        assert np.abs(wrong - samples[-len(wrong) :]).max() > 1e-2


@pytest.mark.parametrize("case", [CASES[2], *CASES[-3:]], ids=range(4))
def test_a_clone_resumes_from_its_frames(lm, specs, case):
    spec = replace(specs[case.voice], temperature=None, seed=5)
    whole = run(lm, spec, case.inputs, 16)
    assert len(whole) > 8
    for count in (1, 7):
        done = replace(spec, num_done_frames=count, done_frames=whole[:count].tobytes())
        np.testing.assert_array_equal(run(lm, done, case.inputs, 16 - count), whole[count:])


def clones_of(engine):
    return getattr(engine, "clones", None) or engine._clones


@pytest.mark.parametrize("stage", ["lm", "decoder"])
def test_others_speak_while_a_voice_is_prepared_once(request, stage, folder, monkeypatch, told):
    engine, may_encode, clips = request.getfixturevalue(stage), threading.Event(), []
    encode = clones_of(engine)._encode

    def slow_encode(*clip):
        clips.append(may_encode.wait(120))
        return encode(*clip)

    monkeypatch.setattr(clones_of(engine), "_encode", slow_encode)
    voice = VoiceStore(folder).add("", "new", to_pcm(voiced(1, 200)), "New.", "", 99)
    spec, item = StreamSpec("new", "en", clone=voice.id), Input([Chunk(LONG)], bytes(32 * 9), True)
    streams = [engine.open(each) for each in (spec, spec, StreamSpec("default", "en"))]
    for stream in streams:
        stream.push(item)
    for _ in range(3):
        assert list(engine.step(dict.fromkeys(streams, 1))) == streams[2:]
    may_encode.set()
    while not (results := engine.step(dict.fromkeys(streams[:2], 1))):
        pass
    for stream in streams:
        engine.close(stream)
    np.testing.assert_allclose(run(engine, spec, [item], 1)[:1], results[streams[1]].data[:1], 1e-3)
    assert clips == [True]
    assert [told.total("voice_prompts", found=found) for found in ("miss", "device")] == [2, 1]


@pytest.mark.parametrize("stage", ["lm", "decoder"])
def test_hints_are_bounded_and_ready_a_voice_with_no_step(
    request, stage, folder, monkeypatch, told
):
    engine, may_load = request.getfixturevalue(stage), threading.Event()
    clones, load = clones_of(engine), clones_of(engine)._store.load
    monkeypatch.setattr(clones._store, "load", lambda voice: may_load.wait(20) and load(voice))
    voice = VoiceStore(folder).add("", "hinted", to_pcm(voiced(1, 170)), "Hinted.", "", 99)
    spec = StreamSpec("hinted", "en", clone=voice.id)
    engine.prepare(StreamSpec("default", "en"))
    engine.prepare(spec)
    for number in range(20):
        engine.prepare(replace(spec, clone=voice.id.replace("/hinted/", f"/gone{number}/")))
    assert len(clones._jobs) == 4
    may_load.set()
    clones._worker.submit(int).result()
    stream = engine.open(spec)
    stream.push(Input([Chunk(SHORT)], bytes(32), True))
    results = engine.step({stream: 1})
    engine.close(stream)
    assert results[stream].num_frames == 1 and not clones._jobs
    assert [told.total("voice_prompts", found=found) for found in ("miss", "device")] == [0, 1]


@pytest.mark.parametrize("stage", ["lm", "decoder"])
def test_a_voice_that_has_gone_fails_its_own_stream(request, stage, specs):
    engine, inputs = request.getfixturevalue(stage), [Input([Chunk(SHORT)], bytes(64), True)]
    gone = replace(specs["low"], clone=specs["low"].clone.replace("/low/", "/gone/"))
    assert run(engine, gone, inputs).status is Status.NOT_FOUND
    assert len(run(engine, specs["low"], inputs, 2)) >= 2


async def test_a_clone_goes_on_when_its_decoder_is_lost(
    checkpoints, lm, decoder, folder, specs, told
):
    """Through the real router and links, to a replica that has never seen the voice."""
    card, options = family.read_card(checkpoints / "base"), EngineOptions(voices_dir=folder)
    settings = Settings(voices={"dir": folder}, quality={"share": 0}, **UNHURRIED)
    rig = Rig(settings, [card], {})

    async def start(stage, engine):
        runner = StageRunner(
            engine, SCHEDULERS[stage], card.frame_s, time.monotonic, CostModel(), lambda: None
        )
        server = StageServer(stage, lambda: runner, settings.admission)
        address, name = await server.start("127.0.0.1"), f"{stage}-{len(rig.stages)}"
        replica = Replica(stage, name, card.name, "", 0, address, server.token)
        rig.stages.append(Stage(replica, engine, server))

    async def speak(client, interruption):
        async with client.stream(voice="low-told", seed=1, encoding="pcm_f32le") as speech:
            speech.send(LONG[:150])  # A frame a token, so these end before `wanted`.
            audio, wanted = await anext(aiter(speech)), 20 * 1920
            await interruption()
            speech.send(LONG[150:])
            speech.finalize()
            while len(audio) < 4 * wanted:
                audio += await anext(aiter(speech))
        return np.frombuffer(audio, "<f4", wanted)

    async def replace_decoder():
        await start("decoder", family.load_decoder(checkpoints / "base", options))
        await rig.stages.pop(1).server.stop()
        await rig._link(rig.router)

    for stage, engine in zip(STAGES, (lm, decoder), strict=True):
        await start(stage, engine)
    await rig.add_router()
    try:
        async with rig.client() as client:
            calm = await speak(client, lambda: asyncio.sleep(0))
            moved = await speak(client, replace_decoder)
    finally:
        await asyncio.gather(*(stage.server.stop() for stage in rig.stages))
        rig.stages.clear()
        await rig.close()
    assert told.total("failovers") == 1
    np.testing.assert_allclose(moved, calm, atol=1e-3, rtol=0)


def test_only_base_checkpoints_clone(checkpoints):
    cards = [family.read_card(checkpoints / name) for name in ("base", "custom", "design")]
    assert [card.voice_needs.clones for card in cards] == [True, False, False]


def test_the_cache_moves_the_least_recently_used_down_and_then_out():
    cache = PromptCache(torch.device("cpu"), device_bytes=90_000, host_bytes=50_000)
    for value, key in enumerate("abc"):
        cache.put(key, (torch.full([10_000], float(value)),))
    assert [cache.get(key)[1] for key in "bac"] == ["device", "host", "host"]
    cache.put("d", (torch.zeros(10_000),))
    assert cache.get("b") == (None, "miss")
    (tensor,), found = cache.get("a")
    assert (tensor[0], found) == (0, "host")
