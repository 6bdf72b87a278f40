"""The mark as a client gets it, judged by its makers' own detector."""

import os
import pickle
import threading
import wave
import zipfile

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from firstword import FirstwordError
from load_tests.watermark import FORMATS, RATE, packets, received
from serve_app.audio.chain import AudioChain
from serve_app.audio.watermark.detector import Detector
from serve_app.audio.watermark.marker import Marker
from serve_app.cli.main import cli
from serve_app.torch_archive import read_archive
from tests.support import piper
from tests.support.downloads import piper_voice
from tests.support.engines import snr_db
from tests.support.fakes import until
from tests.support.hearing import hear
from tests.support.perth import makers_score, makers_watermarker
from tests.support.rig import UNHURRIED, echo_cluster, family_cluster, piper_engines

ON = {"watermark": {"enabled": True}}


@pytest.fixture(scope="module")
def speech():
    return piper.speak(piper.load(piper_voice()), piper.WHOLE)


@pytest.fixture(scope="module")
def marker():
    return Marker()


@pytest.fixture(scope="module")
def detector():
    return Detector()


def marked(samples, marker, sizes_ms=(120, 240)):
    return np.concatenate(list(map(marker.step(RATE).push, packets(samples, sizes_ms))))


@pytest.mark.parametrize(("encoding", "rate"), [*FORMATS, ("flac", 44_100), ("aac", 16_000)])
def test_both_detectors_find_it_in_any_format_and_only_there(
    speech, marker, detector, encoding, rate
):
    for own, wanted in ((marker, 1), (None, 0)):
        heard = received(speech, encoding, rate, own)
        assert makers_score(heard, rate) == pytest.approx(wanted, abs=0.15)
        assert detector.score(heard, rate) == pytest.approx(wanted, abs=0.15)


def test_it_is_the_makers_mark(speech, marker, detector):
    theirs = makers_watermarker().apply_watermark(speech, RATE)
    clean, ours = speech[: len(theirs)], marker.step(RATE).push(speech)[: len(theirs)]
    assert snr_db(ours - clean, theirs - clean) > 10
    assert detector.score(theirs, RATE) > 0.9


@pytest.mark.parametrize("size", [1, 7, 441, 5000])
def test_it_holds_nothing_back_and_keeps_silence_silent(speech, marker, size):
    step = marker.step(RATE)
    assert not step.push(np.zeros(size, np.float32)).any()
    assert len(step.push(speech[:size])) == size and not len(step.drain())


def test_it_leaves_no_step_at_a_packets_edge(speech, marker):
    sizes_ms = [80] * 20
    jumps = np.abs(np.diff(marked(speech, marker, sizes_ms) - speech))
    edges = np.cumsum(sizes_ms) * RATE // 1000 - 1
    assert jumps[edges[:, None] + [-1, 0, 1]].max() < np.percentile(jumps, 90)


def test_it_never_clips_and_is_still_found(speech, marker):
    loud = np.tanh(4 * speech / np.abs(speech).max()) * np.float32(0.99)
    result = marked(loud, marker)
    assert np.abs(result).max() < 1 and makers_score(result, RATE) > 0.5


@pytest.mark.parametrize(
    ("enabled", "is_wanted", "is_marked"),
    [(None, False, False), (None, True, True), (True, False, True), (False, True, False)],
)
async def test_the_setting_overrules_the_card(enabled, is_wanted, is_marked):
    async with echo_cluster(**UNHURRIED) as rig:
        plain = await hear(rig, "Some words to say.")
    settings = UNHURRIED | {"watermark": {"enabled": enabled}}
    async with echo_cluster(card={"wants_watermark": is_wanted}, **settings) as rig:
        heard = await hear(rig, "Some words to say.")
    assert len(heard.data) == len(plain.data) and (heard.data != plain.data) == is_marked


async def test_it_goes_on_through_a_failover(monkeypatch):
    card, engines = piper_engines()
    steps, step = iter(range(10_000)), engines["decoder"].step

    def fail_the_third(batch):
        assert next(steps) != 2
        return step(batch)

    monkeypatch.setattr(engines["decoder"], "step", fail_the_third)
    async with family_cluster(card, engines, **UNHURRIED | ON, packets={"fixed_ms": 200}) as rig:
        heard = await hear(rig, piper.TEXT, speed=0.8)
    assert heard.events[-1].done.failovers == 1
    assert makers_score(heard.samples[heard.rate :], heard.rate) > 0.5


async def test_a_router_takes_only_the_streams_that_it_has_time_to_mark(monkeypatch):
    monkeypatch.setattr(Marker, "load_per_stream", 0.35)
    settings = UNHURRIED | ON | {"admission": {}}
    async with echo_cluster(**settings) as rig, rig.client() as client:
        may_speak = threading.Event()
        rig.lm.before_step = lambda batch: may_speak.wait(600)
        async with client.speak("One.") as first, client.speak("Two.") as second:
            await until(
                lambda: sum(bool(u.journal.segment) for u in rig.router.utterances) == 2, 600
            )
            with pytest.raises(FirstwordError, match="no time to mark"):
                await hear(rig, "Three.")
            may_speak.set()
            assert await first.read() and await second.read()
        assert (await hear(rig, "Three.")).data


class TestDetect:
    @pytest.fixture(autouse=True)
    def one_detector(self, monkeypatch, detector, tmp_path):
        monkeypatch.setattr("serve_app.audio.watermark.detector.Detector", lambda: detector)
        self.path = tmp_path / "clip"

    def run(self, samples, encoding="wav", rate=RATE, *options):
        chain = AudioChain(encoding, RATE, rate)
        self.path.write_bytes(chain.push(samples) + chain.drain(is_end=True))
        return self.answer(*options)

    def answer(self, *options):
        result = CliRunner().invoke(cli, ["detect", str(self.path), *options])
        return result.exit_code, result.output

    @pytest.mark.parametrize(
        "kind",
        [("wav", RATE), ("mp3", RATE), ("ogg_opus", 24_000),
         ("mulaw", 8000, "--raw=mulaw", "--sample-rate=8000")],
    )  # fmt: skip
    def test_it_tells_marked_from_unmarked(self, speech, marker, kind):
        status, line = self.run(marked(speech, marker), *kind)
        assert status == 0 and line.startswith("Watermark found (score")
        status, line = self.run(speech, *kind)
        assert status == 1 and line.startswith("No watermark")

    @pytest.mark.parametrize("pause", ["noise", "hum"])
    def test_a_long_quiet_pause_does_not_count(self, speech, marker, pause):
        noise = np.random.default_rng(0).normal(0, 3e-4, 8 * RATE)
        hum = 0.002 * np.sin(2 * np.pi * 120 * np.arange(8 * RATE) / RATE)
        for samples, status in ((marked(speech, marker), 0), (speech, 1)):
            quiet = noise if pause == "noise" else hum
            assert self.run(np.concatenate([samples, quiet], dtype=np.float32))[0] == status

    def test_a_marked_part_of_a_long_file_is_found(self, speech, marker, monkeypatch):
        monkeypatch.setattr("serve_app.audio.watermark.detector.PART_S", len(speech) / RATE)
        status, line = self.run(np.concatenate([speech, marked(speech, marker), speech]))
        assert status == 0 and line.startswith("Watermark found in ")

    @pytest.mark.parametrize(
        ("seconds", "level", "cause"), [(0, 1, "silent"), (2, 0, "silent"), (0.6, 1, "too short")]
    )
    def test_it_says_when_it_cannot_tell(self, speech, seconds, level, cause):
        with wave.open(str(self.path), "wb") as file:
            file.setparams((1, 2, RATE, 0, "NONE", ""))
            file.writeframes((speech[: int(seconds * RATE)] * level * 32767).astype("<i2"))
        status, line = self.answer()
        assert status == 2 and f"the file is {cause}" in line

    def test_a_file_that_is_no_audio_is_named(self):
        self.path.write_text("Not audio.")
        status, line = self.answer()
        assert status == 2 and f"{self.path}: the clip is damaged" in line


def test_torchs_files_are_read_as_torch_reads_them(tmp_path):
    values = torch.arange(24.0).reshape(4, 6)
    tensors = {"view": values.T[1:], "half": values.bfloat16(), "whole": values.long()}
    torch.save(tensors, tmp_path / "a.pt")
    read = read_archive(tmp_path / "a.pt")
    assert {k: v.tolist() for k, v in read.items()} == {k: v.tolist() for k, v in tensors.items()}


def test_a_file_that_names_any_other_function_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.pt", "w") as archive:
        archive.writestr("a/data.pkl", pickle.dumps(os.getcwd))
    with pytest.raises(pickle.UnpicklingError, match="getcwd, which is not allowed"):
        read_archive(tmp_path / "a.pt")
