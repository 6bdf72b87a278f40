"""Compiles the kernels. The package's build hook runs this, so it imports nothing of ours."""

import hashlib
import os
import platform
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

SOURCES = Path(__file__).with_name("c")
PROBE = "cpu"  # The library that says which of the others this CPU can run.
_AVX512 = ["-DISA_AVX512", "-mavx512f", "-mavx512bw", "-mfma"]
INSTRUCTION_SETS = {  # The fastest first.
    "avx512-vnni": [*_AVX512, "-mavx512vnni"],
    "avx512": _AVX512,
    "avx2": ["-DISA_AVX2", "-mavx2", "-mfma"],
    "neon": ["-DISA_NEON"],
}
FINGERPRINT = "fingerprint"  # The file that says which source the libraries were built from.
BY_MACHINE = {"x86_64": ["avx512-vnni", "avx512", "avx2"], "aarch64": ["neon"]}
# A compiler that fused operations by itself would round differently on each instruction set.
FLAGS = ["-std=gnu11", "-O2", "-ffp-contract=off", "-fno-math-errno", "-fvisibility=hidden"]


class BuildError(Exception):
    pass


def library_name(name: str) -> str:
    return f"lib{name}.so"


def kernel_sources() -> list[Path]:
    return sorted(path for path in SOURCES.glob("*.c") if path.stem != PROBE)


def fingerprint() -> str:
    sources = sorted(SOURCES.glob("*.[ch]"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def build(folder: Path) -> list[Path]:
    """Writes a library for each of the machine's instruction sets, with $CC or else `cc`."""
    if (machine := platform.machine()) not in BY_MACHINE:
        raise BuildError(f"there are none for {machine}")
    libraries = [
        _compile(folder / library_name(name), kernel_sources(), INSTRUCTION_SETS[name])
        for name in BY_MACHINE[machine]
    ]
    probe = _compile(folder / library_name(PROBE), [SOURCES / f"{PROBE}.c"], [])
    (folder / FINGERPRINT).write_text(fingerprint())
    return [*libraries, probe, folder / FINGERPRINT]


def _compile(library: Path, sources: Sequence[Path], flags: Sequence[str]) -> Path:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    command = [*compiler, *FLAGS, *flags, "-shared", "-fPIC", *map(str, sources), "-lm"]
    try:
        subprocess.run([*command, "-o", library], check=True, capture_output=True, text=True)
    except OSError as error:
        raise BuildError(f"cannot run {compiler[0]}: {error.strerror}") from None
    except subprocess.CalledProcessError as error:
        raise BuildError(f"{compiler[0]} failed:\n{error.stderr}") from None
    return library
