"""espeak drops an ellipsis or a spaced hyphen, so they become a mark that the voice pauses at."""

import regex

_ELLIPSIS = r"(?:\.{3,}+|…++|(?<=\p{L})\.\.(?!\S))"
_DASH = r"(?:(?<= )-++(?!\S)|[—–]++(?!\d))"
_PAUSE = regex.compile(rf"(?:{_ELLIPSIS}|{_DASH})(?P<stop>[?!])?")
_AFTER_WORD = regex.compile(r"""(?r)[\p{L}\p{M}\p{N}%]["'’”)\]]* ?""")


def trails_off(text: str) -> bool:
    return text.rstrip(" \"'’”)]").endswith(("...", "…"))


def mark_pauses(text: str) -> str:
    def mark(match: regex.Match[str]) -> str:
        if not _AFTER_WORD.match(text, 0, match.start()):
            return " "
        return match["stop"] or "; "

    return str(_PAUSE.sub(mark, text))
