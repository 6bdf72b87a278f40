"""The Firstword server. Internal: programs use the `firstword` package, gRPC and the CLI."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path


class _OwnClientFinder:
    """The server needs its own version's stubs, whichever firstword-client is installed too."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "firstword":
            return None
        here = Path(__file__).parent
        spec = PathFinder.find_spec(name, [str(here / "bundled"), str(here.parent)])
        return spec if spec and spec.loader else None  # A wheel's, or else a checkout's.


sys.meta_path.insert(0, _OwnClientFinder)
