"""Registered voices on disk: a folder for each owner, and in it a ZIP file for each voice."""

import contextlib
import fcntl
import hashlib
import io
import json
import os
import re
import wave
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from serve_app.errors import RequestError, SetupError, Status, invalid, quote
from serve_app.files import replace_file

SAMPLE_RATE = 24_000
FORMAT_VERSION = 1
_FACTS, _CLIP, _SUFFIX, _CLAIM = "voice.json", "clip.wav", ".voice", ".key"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_ID = re.compile(rf"([0-9a-f]{{32}})/({_NAME.pattern})/[0-9a-f]{{32}}")

Pcm = NDArray[np.int16]  # Mono, at SAMPLE_RATE.


@dataclass(frozen=True)
class Voice:
    id: str  # It changes with the content, so a replica never speaks from a stale prompt.
    name: str
    language: str
    seconds: float
    transcript: str = field(repr=False)


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise invalid(
            f"{quote(name)} cannot name a voice: use up to 64 ASCII letters, digits, "
            "'_', '.' and '-', starting with a letter or a digit"
        )


class VoiceStore:
    """Every method reads the disk, so that all routers agree. Names match in any case."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def names(self, owner: str) -> list[str]:
        """In lower case, and with those that cannot be read."""
        paths = (self._folder / _folder_name(owner)).glob(f"*{_SUFFIX}")
        return sorted(path.stem for path in paths if _NAME.fullmatch(path.stem))

    def find(self, owner: str, name: str) -> Voice | None:
        """Raises RequestError for one that cannot be read."""
        if not _NAME.fullmatch(name):
            return None
        path = self._path(_folder_name(owner), name)
        with contextlib.suppress(FileNotFoundError, NotADirectoryError), _opened(path) as archive:
            return _read_facts(path, archive)
        return None

    def read_all(self, owner: str) -> dict[str, Voice | RequestError]:
        found: dict[str, Voice | RequestError] = {}
        for name in self.names(owner):
            try:
                if voice := self.find(owner, name):
                    found[name] = voice
            except RequestError as error:
                found[name] = error
        return found

    def load(self, voice_id: str) -> tuple[Voice, Pcm]:
        if not (parts := _ID.fullmatch(voice_id)):
            raise invalid("that is not the id of a registered voice")
        path = self._path(parts[1], parts[2])
        with contextlib.suppress(FileNotFoundError, NotADirectoryError), _opened(path) as archive:
            if (voice := _read_facts(path, archive)).id == voice_id:
                return voice, _from_wav(archive.read(_CLIP))
        raise _unusable(path, "was removed or replaced, or this replica does not share voices.dir")

    def add(
        self, owner: str, name: str, pcm: Pcm, transcript: str, language: str, most: int
    ) -> Voice:
        """Replaces the owner's voice of that name. The owner may have `most`."""
        check_name(name)
        path, clip = self._path(_folder_name(owner), name), _to_wav(pcm)
        facts = {
            "version": FORMAT_VERSION,
            "name": name,
            "language": language,
            "transcript": transcript,
            "seconds": round(len(pcm) / SAMPLE_RATE, 2),
            "digest": hashlib.sha256(clip + transcript.encode()).hexdigest()[:32],
        }
        with _locked(path.parent):
            if len(set(self.names(owner)) - {path.stem}) >= most:
                message = f"a key may have {most} voices (voices.max_per_key); remove one first"
                raise RequestError(Status.RESOURCE_EXHAUSTED, message)
            _write(path, {_FACTS: json.dumps(facts).encode(), _CLIP: clip})
            with _opened(path) as archive:
                return _read_facts(path, archive)

    def remove(self, owner: str, name: str) -> bool:
        """False if there was none."""
        if not _NAME.fullmatch(name) or name.lower() not in self.names(owner):
            return False
        path = self._path(_folder_name(owner), name)
        with _locked(path.parent):
            path.unlink(missing_ok=True)
        return True

    def claimant(self, owner: str) -> str | None:
        """The name of the key that this owner's folder is kept for, if any."""
        try:
            return (self._folder / _folder_name(owner) / _CLAIM).read_text("utf-8", "replace")
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError:
            return ""  # It may be anyone's.

    def claim(self, owner: str, key_name: str) -> bool:
        """False if another key has. On a folder that cannot be written, it leaves no record."""
        folder = self._folder / _folder_name(owner)
        with contextlib.suppress(RequestError, SetupError), _locked(folder):
            if not (folder / _CLAIM).exists():
                replace_file(folder / _CLAIM, key_name)
        return self.claimant(owner) in (None, key_name)

    def _path(self, owner_folder: str, name: str) -> Path:
        return self._folder / owner_folder / f"{name.lower()}{_SUFFIX}"


def _folder_name(owner: str) -> str:
    """A key's name may hold any character."""
    return hashlib.sha256(owner.encode()).hexdigest()[:32]


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Among writers, on any router. Readers need no lock."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / ".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
    except OSError as error:
        raise RequestError(Status.INTERNAL, f"cannot write voices.dir: {error.strerror}") from None


def _write(path: Path, members: dict[str, bytes]) -> None:
    scratch = path.with_name(".scratch")  # One name, so the next write clears what a crash left.
    try:
        with scratch.open("wb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                for name, content in members.items():
                    archive.writestr(name, content)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (FileNotFoundError, NotADirectoryError, RequestError):
        raise
    except PermissionError:
        raise _unusable(path, "cannot be read: permission denied in voices.dir") from None
    except (
        Exception
    ):  # Damage shows as any of a dozen kinds, and their messages may quote the file.
        raise _unusable(path, "is damaged; register it again") from None


def _unusable(path: Path, why: str) -> RequestError:
    """Never a fault of ours: those open breakers, which would harm the other voices."""
    return RequestError(Status.NOT_FOUND, f"voice {quote(path.stem)} {why}")


def _read_facts(path: Path, archive: zipfile.ZipFile) -> Voice:
    facts = json.loads(archive.read(_FACTS))
    if (version := int(facts["version"])) != FORMAT_VERSION:
        raise _unusable(path, f"has format {version}, and this release reads {FORMAT_VERSION}")
    name, language, transcript, digest = texts = [
        facts[key] for key in ("name", "language", "transcript", "digest")
    ]
    voice_id = f"{path.parent.name}/{path.stem}/{digest}"
    if not (all(isinstance(text, str) for text in texts) and _ID.fullmatch(voice_id)):
        raise ValueError
    # The file's name wins, so that a copied or renamed file is a voice of that name.
    name = name if name.lower() == path.stem else path.stem
    return Voice(voice_id, name, language, float(facts["seconds"]), transcript)


def _to_wav(pcm: Pcm) -> bytes:
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as wav:
        wav.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        wav.writeframes(pcm.tobytes())
    return buffer.getvalue()


def _from_wav(data: bytes) -> Pcm:
    with wave.open(io.BytesIO(data)) as wav:
        pcm = np.frombuffer(wav.readframes(wav.getnframes()), np.int16)
        if wav.getparams()[:3] != (1, 2, SAMPLE_RATE) or len(pcm) < SAMPLE_RATE // 2:
            raise ValueError
        return pcm
