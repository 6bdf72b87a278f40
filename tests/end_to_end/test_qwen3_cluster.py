"""Qwen3-TTS through `firstword serve`, against the makers' package: float32, temperature 0."""

import asyncio
import json
import os
import signal
from dataclasses import dataclass

import numpy as np
import pytest

from firstword import AsyncClient, FirstwordError
from firstword.v1 import speech_pb2 as pb
from serve_app.config import ModelSettings, Settings
from serve_app.models.catalog import open_models
from serve_app.replicas.placement import Replica
from serve_app.routing.router import Router
from serve_app.text.reader import say
from serve_app.utterance.model_source import ModelSegment
from serve_app.verify.sentences import SENTENCES
from tests.support.cluster import NO_LIMIT, Cluster
from tests.support.fakes import until
from tests.support.reference import run_reference

MODELS = {"custom": "vllm", "design": "torch", "endless": "torch"}  # Each with its backbone.
MAX_FRAMES = 110
MAKERS_LANGUAGES = {"en": "English", "zh": "Chinese", "de": "German", "auto": "Auto"}


@dataclass(frozen=True)
class Case:
    text: str
    is_whole: bool
    voice: str = "ryan"
    language: str = "en"
    style: str = ""
    model: str = "custom"

    @property
    def options(self):
        names = ("model", "voice", "language", "style")
        return {name: getattr(self, name) for name in names} | {"temperature": 0}

    def job(self, checkpoints):
        return "speak", {
            "folder": checkpoints / self.model,
            "text": say(self.text, self.language),
            "speaker": None if self.model == "design" else self.voice,
            "language": MAKERS_LANGUAGES[self.language],
            "instruct": self.style,
            "whole": self.is_whole,
            "max_frames": MAX_FRAMES,
        }


EIGHT = [
    Case(SENTENCES[0], True),
    Case(SENTENCES[1], False),
    Case("McDonald's iPhone isn't $1,250, is it? No.", False, "aiden", "auto"),
    Case(SENTENCES[3], True, "serena", "de", "Speak slowly, and sadly."),
    Case("你好，今天天气很好。我们去公园吧！", False, "eric", "zh"),
    Case("你好，世界。", True, "dylan", "auto"),
    Case(SENTENCES[4], False, "sohee", "en", "Whisper."),
    # Longer than the codec's window, and with no full stop at which the segment would close.
    Case(" ".join(SENTENCES[:7]).replace(".", ","), False, "vivian"),
]
DESIGNED = [
    Case(SENTENCES[7], whole, "default", "en", "A deep voice.", "design") for whole in (True, False)
]


@pytest.fixture(scope="module")
def expected(checkpoints):
    cases = EIGHT + DESIGNED
    return dict(zip(cases, run_reference(*(case.job(checkpoints) for case in cases)), strict=True))


@pytest.fixture(scope="module")
def cluster(checkpoints, expected, tmp_path_factory):
    models = [{"source": str(checkpoints / m), "lm": {"backbone": b}} for m, b in MODELS.items()]
    config = tmp_path_factory.mktemp("config") / "cluster.yaml"
    config.write_text(json.dumps({"models": models}))
    settings = ["--set=text.idle_ms=60000", "--set=failover.wait_s=300", NO_LIMIT]
    settings += [f"--set={stage}.max_streams=12" for stage in ("lm", "decoder")]
    with Cluster(f"--config={config}", *settings, has_hooks=True) as running:
        yield running


async def feed(case, send, finalize, has_audio):
    """Trickles, and holds back the last words until there is speech."""
    if case.is_whole:
        send(case.text)
    else:
        for start in range(0, len(case.text), 2):
            if start == len(case.text) // 4 * 2:
                await until(has_audio, 60)
                await asyncio.sleep(0.3)  # Long enough to run out of text.
            send(case.text[start : start + 2])
            await asyncio.sleep(0.005)
    finalize()


async def hear(client, case):
    options, packets = case.options | {"encoding": "pcm_f32le"}, []
    speech = client.speak(case.text, **options) if case.is_whole else client.stream(**options)
    async with speech, asyncio.TaskGroup() as tasks:
        if not case.is_whole:
            tasks.create_task(feed(case, speech.send, speech.finalize, lambda: packets))
        async for packet in speech:
            packets.append(packet)
    return np.frombuffer(b"".join(packets), "<f4"), speech.done.reason


def assert_same(ours, theirs, per_frame, is_completed, tolerance):
    """The makers' code has no budget, so a stream that it lets run is compared up to the fade."""
    if len(theirs) == MAX_FRAMES * per_frame or not is_completed:
        shared = min(len(ours), len(theirs)) - per_frame
        assert shared >= 50 * per_frame
        ours, theirs = ours[:shared], theirs[:shared]
    np.testing.assert_allclose(ours, theirs, atol=tolerance, rtol=0)


@pytest.mark.parametrize(
    "cases",
    [EIGHT[:1], EIGHT[1:2], EIGHT, DESIGNED],
    ids=["whole", "trickling", "eight at once", "voice design"],
)
async def test_samples_are_the_makers(cluster, expected, cases):
    async with AsyncClient(cluster.address) as client:
        results = await asyncio.gather(*(hear(client, case) for case in cases))
    for case, (samples, reason) in zip(cases, results, strict=True):
        assert_same(samples, expected[case][1], 1920, reason == pb.Done.REASON_COMPLETED, 1e-3)


def test_the_status_says_what_each_replica_runs_on(cluster):
    runs_on = {(row["model"], row["stage"]): row["runs_on"] for row in cluster.replicas()}
    assert runs_on["custom", "lm"] == "vllm/cpu/float32"
    assert runs_on["endless", "lm"] == "torch/cpu/bfloat16"
    assert runs_on["design", "lm"] == runs_on["design", "decoder"] == "torch/cpu/float32"


def test_the_cases_cover_the_end_code_and_the_window(expected):
    lengths = [len(codes) for codes, _ in expected.values()]
    assert sum(length < 50 for length in lengths) >= 2
    assert max(lengths) > 80


async def test_codes_are_the_makers(cluster, checkpoints, expected, monkeypatch):
    """The public API carries no codes, so a router in this process taps the cluster's replicas."""
    frames, on_frames = {}, ModelSegment._on_frames

    def tap(segment, output, now):
        frames.setdefault(segment._post.__self__, []).append(output)
        on_frames(segment, output, now)

    monkeypatch.setattr(ModelSegment, "_on_frames", tap)
    models = open_models(ModelSettings(source=str(checkpoints / name)) for name in MODELS)
    router = Router(
        Settings(text={"idle_ms": 60_000}, admission={"max_rtf": None}),
        [model.card for model in models],
    )
    fields = ("stage", "id", "model", "node", "pid", "address")
    await router.pool.update(
        Replica(
            *map(row.get, fields),
            (cluster.hooks / f"{row['pid']}.token").read_text(),
            version=row["version"],
        )
        for row in cluster.replicas()
        if row["address"]
    )
    await until(lambda: router.is_ready)

    async def check(case):
        utterance = await router.open(pb.Options(**case.options))
        async with asyncio.TaskGroup() as tasks:
            sinks = utterance.push_text, utterance.finalize
            tasks.create_task(feed(case, *sinks, lambda: utterance in frames))
            async for _ in utterance.events():
                pass
        outputs = frames[utterance]
        codes = np.frombuffer(b"".join(output.data for output in outputs), "<i2")
        assert_same(codes, expected[case][0].ravel(), 16, not outputs[-1].truncated, 0)

    for cases in (EIGHT[:1], EIGHT[1:2], EIGHT, DESIGNED):
        await asyncio.gather(*map(check, cases))
    await router.pool.close()


async def test_a_runaway_in_bfloat16_fades_out_and_ends_as_truncated(cluster):
    async with AsyncClient(cluster.address) as client:
        speech = client.speak("Hi", model="endless", encoding="pcm_f32le")
        samples = np.frombuffer(await speech.read(), "<f4")
    assert speech.done.reason == pb.Done.REASON_TRUNCATED
    assert 3.5 < len(samples) / 24_000 < 4.5
    assert np.abs(samples[-20:]).max() < 0.01 < samples[-4000:-2000].std()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("สวัสดีครับ", {}, "INVALID_ARGUMENT.*script"),
        ("Hi", {"voice": "rian"}, "NOT_FOUND.*nearest: ryan"),
        ("Hi", {"model": "endless", "style": "Angry."}, "INVALID_ARGUMENT.*no instruction"),
    ],
)
async def test_refusals(cluster, text, options, message):
    async with AsyncClient(cluster.address) as client:
        with pytest.raises(FirstwordError, match=message):
            await client.speak(text, **options).read()


async def test_cancelled_streams_give_their_slots_back(cluster):
    async with AsyncClient(cluster.address) as client:
        for _ in range(16):  # More than there are slots.
            async with client.stream() as speech:
                speech.send("Paused ")
                assert await anext(aiter(speech))
    cluster.wait_until_idle()


async def test_sampled_speech_goes_on_when_both_stages_are_killed(cluster):
    models = ("custom", "endless")  # float32 and bfloat16.

    async def speak(client, interruption):
        streams = [client.stream(model=model, seed=5, encoding="pcm_f32le") for model in models]
        heads = []
        for speech in streams:
            speech.send("One two three four five six ")
            heads.append(b"")
            while len(heads[-1]) < 6 * 1920 * 4:  # A frame for each token.
                heads[-1] += await anext(aiter(speech))
        interruption()
        for speech in streams:
            speech.send("seven.")
            speech.finalize()
        rests = [np.frombuffer(await speech.read(), "<f4") for speech in streams]
        return rests, [speech.done.failovers for speech in streams]

    def kill_all():
        for row in cluster.replicas():
            if row["model"] in models:
                os.kill(row["pid"], signal.SIGKILL)

    async with AsyncClient(cluster.address) as client:
        expected, _ = await speak(client, lambda: None)
        rests, failovers = await speak(client, kill_all)
    assert min(failovers) >= 2
    np.testing.assert_allclose(rests[0], expected[0], atol=1e-3, rtol=0)
    # bfloat16 may sample other codes after a replay, but this model always runs to its budget.
    assert len(rests[1]) == len(expected[1]) > 50 * 1920
    assert rests[1].std() == pytest.approx(expected[1].std(), rel=0.3)
