import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from serve_app.errors import RequestError, Status
from serve_app.voices.store import VoiceStore
from tests.support.qwen3_clips import to_pcm, voiced

PCM = to_pcm(voiced(1))


def add(folder, name, transcript="", owner="ann", most=9):
    return VoiceStore(folder).add(owner, name, PCM, transcript, "en", most)


def test_an_id_stands_for_one_content(tmp_path):
    store, first = VoiceStore(tmp_path), add(tmp_path, "Mine", "你好")
    voice, pcm = store.load(first.id)
    assert voice == first == store.find("ann", "MINE")
    assert (voice.name, voice.transcript, voice.seconds) == ("Mine", "你好", 1)
    np.testing.assert_array_equal(pcm, PCM)
    assert store.load(add(tmp_path, "mine", "Other.").id)[0].transcript == "Other."
    with pytest.raises(RequestError, match="removed or replaced"):
        store.load(first.id)


@pytest.mark.parametrize("name", ["", "..", "../up", "a/b", ".lock", "a\n", "x" * 65])
def test_a_name_cannot_leave_its_folder(tmp_path, name):
    with pytest.raises(RequestError, match="cannot name a voice"):
        add(tmp_path / "voices", name)
    assert not list(tmp_path.iterdir())


def test_writers_at_once_keep_to_the_cap(tmp_path):
    with ThreadPoolExecutor(12) as pool:
        attempts = [pool.submit(add, tmp_path, f"v{n}", most=3) for n in range(12)]
    refusals = [error.status for attempt in attempts if (error := attempt.exception())]
    assert refusals == [Status.RESOURCE_EXHAUSTED] * 9
    kept = VoiceStore(tmp_path).names("ann")
    assert len(kept) == 3
    assert add(tmp_path, kept[0], "Replaced.", most=3) and add(tmp_path, "v", owner="bob", most=3)


def rewrite(path, **changes):
    with zipfile.ZipFile(path) as archive:
        facts = json.loads(archive.read("voice.json"))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("voice.json", json.dumps(facts | changes))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:999]), "damaged"),
        (
            lambda path: path.write_bytes(path.read_bytes().replace(PCM[99:103], bytes(8))),
            "damaged",
        ),
        (lambda path: rewrite(path, transcript=7), "damaged"),
        (lambda path: rewrite(path, version=2), "has format 2"),
    ],
)
def test_an_unreadable_voice_harms_no_other_and_can_be_removed(tmp_path, damage, cause):
    store, good, bad = VoiceStore(tmp_path), add(tmp_path, "good"), add(tmp_path, "bad")
    damage(next(tmp_path.glob("*/bad.voice")))
    with pytest.raises(RequestError, match=cause) as raised:
        store.load(bad.id)
    assert raised.value.status is Status.NOT_FOUND
    assert store.read_all("ann")["good"] == store.load(good.id)[0] == good
    assert store.remove("ann", "bad") and store.names("ann") == ["good"]
