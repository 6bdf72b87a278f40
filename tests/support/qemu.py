"""Piper's NEON kernels, run by qemu on a machine of another kind."""

import subprocess
from pathlib import Path

import numpy as np

from serve_app.models.piper.native import build
from serve_app.models.piper.native.library import Kernels


def neon_kernels(folder):
    program, driver = folder / "neon", Path(__file__).with_name("qemu_step.c")
    flags = [*build.FLAGS, *build.INSTRUCTION_SETS["neon"], "-static", f"-I{build.SOURCES}"]
    sources = [driver, *build.kernel_sources()]
    subprocess.run(["aarch64-linux-gnu-gcc", *flags, *sources, "-lm", "-o", program], check=True)

    def run_step(step, arrays):
        files = [folder / str(number) for number in range(1 + len(arrays))]
        for file, argument in zip(files, [step, *arrays], strict=True):
            file.write_bytes(bytes(argument) or b"\0")  # An empty file cannot be mapped.
        subprocess.run(["qemu-aarch64", program, *files], check=True)
        for file, array in zip(files[1:], arrays, strict=True):
            if array.flags.writeable:
                array.flat = np.fromfile(file, array.dtype, array.size)

    return Kernels("neon", run_step)
