"""Words with a tag's instruction, and how they travel inside clean text."""

from dataclasses import dataclass

import regex

# Private-use characters, which the cleaner takes out of what a client sends.
START, _FIELD, _END = "\ue002", "\ue003", "\ue004"
ENCODED = regex.compile(f"{START}([a-z]+){_FIELD}([^{_FIELD}]*){_FIELD}([^{_END}]*){_END}")


@dataclass(frozen=True, slots=True)
class Tagged:
    kind: str
    written: str
    detail: str = ""  # The alias, the phonemes or the format.

    def encode(self) -> str:
        return START + _FIELD.join((self.kind, self.written, self.detail)) + _END
