"""`firstword say` against the echo model, whose every character lasts 100 ms."""

import asyncio
import signal
import subprocess
import wave
from pathlib import Path

import numpy as np
import pytest
from click import ClickException
from click.testing import CliRunner

from firstword import FirstwordError
from firstword.v1.speech_pb2 import Word
from serve_app.audio.files import start_file
from serve_app.cli.captions import render
from serve_app.cli.main import cli
from serve_app.cli.output import AUDIO_KINDS, writing
from tests.support.audio import decode, stated_s
from tests.support.cluster import FIRSTWORD
from tests.support.fakes import POISON
from tests.support.rig import UNHURRIED, echo_cluster


@pytest.fixture
async def rig(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # Only a main thread may.
    async with echo_cluster(**UNHURRIED) as running:
        yield running


async def say(rig, *arguments):
    return await asyncio.to_thread(
        CliRunner().invoke, cli, ["say", *arguments, "--server", rig.address]
    )


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.wav", b"RIFF"), ("a.MP3", b"ID3"), ("a.flac", b"fLaC"), ("a.opus", b"OggS"),
     ("a.aac", b"\xff\xf1"), ("take.1", b"RIFF"), ("a", b"RIFF")],
)  # fmt: skip
async def test_the_format_follows_the_name(rig, tmp_path, name, start):
    assert (await say(rig, "Hello you.", "-o", name)).exit_code == 0
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert (data := (tmp_path / name).read_bytes()).startswith(start)
    if name == "a.aac":  # It has no place for a length.
        assert 1 <= len(decode(data, "aac", 8000)) / 8000 < 1.3
    else:
        assert stated_s(data) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "a.m4a"], "cannot write .m4a"),
        (["-o", "a.raw"], "cannot write .raw"),
        (["-o", "a.wav", "--captions", "a.txt"], ".srt or .vtt"),
        (["-o", "a.srt", "--captions", "./a.srt"], "named twice"),
    ],
)
async def test_a_format_that_cannot_be_written_is_refused(rig, tmp_path, arguments, cause):
    assert cause in (await say(rig, "Hi", *arguments)).stderr
    assert not list(tmp_path.iterdir()) and not rig.lm.opened


@pytest.mark.parametrize("name", ["a.wav", "a.mp3"])
async def test_a_failure_leaves_the_folder_as_it_was(rig, tmp_path, name):
    (tmp_path / name).write_bytes(b"old")
    result = await say(rig, f"Some words. <break/> {POISON}", "-o", name, "--captions", "a.srt")
    assert isinstance(result.exception, FirstwordError) and len(rig.lm.opened) > 1
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


async def test_the_text_is_not_overwritten(rig, tmp_path):
    (tmp_path / "a.txt").write_text("Hi")
    assert "named twice" in (await say(rig, "--file", "a.txt", "-o", "a.txt")).stderr
    assert (tmp_path / "a.txt").read_text() == "Hi"


@pytest.mark.parametrize("kind", AUDIO_KINDS.values())
def test_a_write_that_fails_midway_gives_its_cause(kind):
    noise = np.random.default_rng(0).bytes(16_000)
    with pytest.raises(ClickException, match="No space left"):
        with writing(Path("/dev/full")) as file, start_file(file, kind, 8000) as audio:
            for _ in range(100):
                audio.write(noise)


def test_appending_to_standard_output_writes_one_header(tmp_path, monkeypatch):
    with (tmp_path / "a").open("a") as appended:
        monkeypatch.setattr("sys.stdout", appended)
        with writing(Path("-")) as file, start_file(file, "wav", 8000) as audio:
            audio.write(bytes(100))
    assert (tmp_path / "a").read_bytes()[44:] == bytes(100)


async def test_standard_output_has_only_audio(rig):
    command = [FIRSTWORD, "say", "Hello you.", "-o", "-", "--format=flac", "--server", rig.address]
    result = await asyncio.to_thread(subprocess.run, command, capture_output=True)
    assert len(decode(result.stdout, "flac", 8000)) == 8000
    assert result.stderr.startswith(b"Wrote 1.0 s of speech to standard output\n")


async def test_a_long_text_shows_progress_and_gets_captions(rig, tmp_path):
    result = await say(rig, "Dr. Lee paid $5. " * 35, "-o", "a.wav", "--captions", "a.vtt")
    assert [line[:11] for line in result.stderr.splitlines()] == ["Spoken 0:30", "Spoken 1:30"]
    head, *cues = (tmp_path / "a.vtt").read_text().split("\n\n")[:-1]
    assert head == "WEBVTT" and [cue.split("\n")[2] for cue in cues] == ["Dr. Lee paid $5."] * 35
    with wave.open("a.wav") as wav:
        minutes, seconds = cues[-1].split("\n")[1].split(":")[-2:]
        share = (60 * int(minutes) + float(seconds)) / (wav.getnframes() / 8000)
    assert 0.9 < share <= 1  # This model's timings are estimates.


def timed(texts, start_ms=0):
    starts = range(start_ms, start_ms + 200 * len(texts), 200)
    return [
        Word(text=t, spoken=t, start_ms=at, end_ms=at + 200)
        for t, at in zip(texts, starts, strict=True)
    ]


def test_cues_are_short_and_their_text_stays_text():
    words = timed(["a", "<b>", "-->", "R&D"], 3_723_000)
    assert render(words, "", ".vtt").endswith("01:02:03.800\na &lt;b&gt; --&gt; R&amp;D\n\n")
    wanted = "1\n01:02:03,000 --> 01:02:03,800\na <\u2060b> --\u2060> R&D\n\n"
    assert render(words, "", ".srt") == wanted
    cues = [
        cue.split("\n")[2:] for cue in render(timed(["word"] * 40), "", ".srt").split("\n\n")[:-1]
    ]
    assert [[len(line) for line in cue] for cue in cues] == [[39, 39], [39, 39], [39]]
    assert "\n你好，世界。\n" in render(timed(["你好，", "世界。"]), "你好，世界。", ".srt")


def test_cues_keep_the_texts_spacing_marks_and_paragraphs():
    text = "# One\n\nThe *Bay*\n\nNobody—not he — came\nby. Ça va ? <spell>OK</spell> !"
    words = ["One", "The", "Bay", "Nobody—", "not", "he", "came", "by.", "Ça", "va", "OK"]
    cues = [cue.split("\n")[2] for cue in render(timed(words), text, ".srt").split("\n\n")[:-1]]
    assert cues == ["One", "The Bay", "Nobody—not he — came by.", "Ça va ?", "OK !"]
