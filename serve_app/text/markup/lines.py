"""Tells the short lines of a list or a report from hard-wrapped prose."""

import regex

MAX_LINE_CHARS = 80
# The longest item: any, one with a label or after a colon, and one in lower case or Chinese.
_SHORT, _INTRODUCED, _TERSE = 36, 56, 20
_LABEL = regex.compile(r"[\p{L}\p{N}][^:：,.]{0,24}(?:: |：)\S")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")
_LEFT_OPEN = regex.compile(r'(?:^| )(?:["“][^"”]*|\([^)]*)$')  # A quotation or a bracket.
_GOES_ON = regex.compile(
    r"(?:[,;，、(=+&/—–-]|(?:^| )(?:"
    r"[Aa]n|a|[Tt]he|and|or|but|nor|of|to|in|at|by|for|from|with|into|about|than|as|that|if|when|"
    r"is|are|was|were|be|has|have|had|will|not|my|your|our|their|his|its|Mr|Mrs|Ms|Dr|"
    r"de|del|la|el|los|las|y|en|con|le|les|des|du|et|un|une|una|à|"
    r"der|die|das|den|dem|ein|eine|und|mit|von|im|e|da|em|di|il))$"
)


class Lines:
    """It looks only at the first character of the next line, which the last word awaits anyway."""

    def __init__(self) -> None:
        self._is_introduced = False  # By a colon.
        self._is_in_sentence = False

    def ends_item(self, line: str, following: str, is_wrapped: bool) -> bool:
        """Called for each line. It `is_wrapped` unless markup or a full stop has ended it."""
        line = line.strip()
        is_item = is_wrapped and self._is_item(line, following)
        has_colon = line.endswith((":", "："))
        self._is_introduced = has_colon or (self._is_introduced and is_item)
        self._is_in_sentence = is_wrapped and not (is_item or has_colon) and 0 < len(line) <= _SHORT
        return is_item

    def _is_item(self, line: str, following: str) -> bool:
        if not line or self._is_in_sentence or line[-1] in ":：" or _GOES_ON.search(line):
            return False
        if _LEFT_OPEN.search(line):
            return False
        is_listed = self._is_introduced or bool(_LABEL.match(line))
        if _UNSPACED.search(line):
            return is_listed and len(line) <= _TERSE
        if following.islower():
            return (line[0].islower() and len(line) <= (_SHORT if is_listed else _TERSE)) or (
                self._is_introduced and len(line) <= _TERSE
            )
        return len(line) <= (_INTRODUCED if is_listed else _SHORT)
