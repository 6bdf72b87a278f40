"""A rollout's state, and the file that keeps it."""

import hashlib
import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from serve_app.errors import SetupError
from serve_app.files import replace_file
from serve_app.retyped import former_name

State = Literal["canary", "promoted", "rolled_back"]


class Decision(BaseModel, frozen=True):
    version: Literal[1] = 1  # Of this format.
    number: int = 0  # Each later decision has a higher one, whatever the clocks say.
    state: State = "canary"
    reason: str = ""
    decided_at: str = ""

    @property
    def rank(self) -> tuple[int, bool, str]:
        """Of two made at once, every router picks the same, and a rollback wins."""
        return self.number, self.state == "rolled_back", self.decided_at


class _Stored(Decision, frozen=True):
    has_exact_name: bool = False  # The first release named the file of 1.10 after 1.1.


class DecisionFile:
    """One for each pair of versions: a decision holds for no other."""

    def __init__(self, folder: Path, model: str, stable: str, canary: str) -> None:
        name = re.sub(r"[^A-Za-z0-9_.-]", "_", model)
        if name != model:
            name += "-" + hashlib.sha256(model.encode()).hexdigest()[:8]
        self.path = folder / "rollouts" / f"{name}@{stable}@{canary}.json"
        self._former = self.path.with_name(
            f"{name}@{former_name(stable)}@{former_name(canary)}.json"
        )

    def read(self) -> Decision:
        stored = _read(self.path)
        if not stored and (former := _read(self._former)) and not former.has_exact_name:
            stored = former
        return Decision(**stored.model_dump(exclude={"has_exact_name"})) if stored else Decision()

    def write(self, decision: Decision) -> None:
        stored = _Stored(**decision.model_dump(), has_exact_name=True)
        replace_file(self.path, stored.model_dump_json(indent=2), makes_folders=True)


def _read(path: Path) -> _Stored | None:
    try:
        return _Stored.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}") from None
    except ValidationError:
        raise SetupError(f"{path} is damaged; remove it to start the canary anew") from None
