"""Adds the `firstword` package to the wheel, and Piper's kernels if they compile.

The sdist gets the JavaScript client in place of the playground's link to it.
"""

import runpy
import shutil
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NATIVE = Path("serve_app/models/piper/native")
BUNDLED = "serve_app/bundled"
LINKED = "serve_app/api/playground/static/firstword.js"


class BuildHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        if self.target_name == "sdist":
            copy = shutil.copy(Path(self.root, LINKED), self._scratch.name)
            build_data["force_include"][str(copy)] = LINKED
            return
        self._add_kernels(version, build_data)
        if version != "editable":
            self._add_client(build_data["force_include"])

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()

    def _add_client(self, files: dict[str, str]) -> None:
        # In a folder of its own: firstword-client owns `firstword/`, and installers let two
        # distributions overwrite and delete each other's files.
        files[str(Path(self.root, "firstword"))] = f"{BUNDLED}/firstword"
        (path_file := Path(self._scratch.name, "firstword.pth")).write_text(f"{BUNDLED}\n")
        files[str(path_file)] = path_file.name

    def _add_kernels(self, version: str, build_data: dict[str, Any]) -> None:
        builder = runpy.run_path(str(self.root / NATIVE / "build.py"))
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
