"""Compiles Piper's kernels into the wheel. If that fails, the wheel is made without them."""

import runpy
import shutil
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NATIVE = Path("serve_app/models/piper/native")


class KernelsHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        builder = runpy.run_path(str(self.root / NATIVE / "build.py"))
        self._scratch = tempfile.TemporaryDirectory()
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        try:
            libraries = builder["build"](Path(self._scratch.name))
        except builder["BuildError"] as error:
            self.app.display_warning(f"Piper's kernels were not built: {error}")
            libraries = []
        if version == "editable":
            # Old files are unlinked and not overwritten: a running cluster has them mapped.
            shutil.rmtree(folder := self.root / NATIVE / "lib", ignore_errors=True)
            folder.mkdir()
            for library in libraries:
                shutil.copy(library, folder)
        elif libraries:
            # They are loaded with ctypes, so any Python will do.
            build_data.update(pure_python=False, tag=f"py3-none-{platform}")
            for library in libraries:
                build_data["force_include"][str(library)] = str(NATIVE / "lib" / library.name)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
