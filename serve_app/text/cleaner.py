"""Removes Markdown and tags from arriving text, the same way however it was split.

Markdown parsers need a whole block before they give any of it, which speech cannot wait for.
"""

import html
from collections.abc import Callable, Iterable
from typing import Any

import regex

from serve_app.text import tags
from serve_app.text.characters import GAP, Characters
from serve_app.text.plain import PlainText
from serve_app.text.tags import Pause

MAX_HELD_CHARS = 400  # What is not a marker by then is text.
_END = "\0"  # Stands for the end of the text, for the patterns that look past their marker.

Match = Any
Rule = tuple[Any, Callable[["Cleaner", Match], bool | None]]

_PLAIN = regex.compile(r"[^\n\0\x01\x1b*_~`\[\]<&\\|!【•#$^]+")
_ROW_PLAIN = regex.compile(r"[^\n\0\x01\x1b*_~`\[\]<&\\|!【•#$^ ]+")
_VALUE = r"""(?:\\?"[^"<>\0]*"|'[^'<>\0]*'|[^\s"'<>=\0]+)"""
_NAME, _IS = r"\s++[\w:-]++", f" *+= *+{_VALUE}"
_WORD_CHAR = regex.compile(r"[[\p{L}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}]]", regex.V1)
_RULES: dict[str, list[Rule]] = {}
_LINE_RULES: list[Rule] = []


def _rule(starts: str, pattern: str) -> Callable[[Any], Any]:
    """The rule takes its whole match, or all before the group `next`. False declines it.

    A pattern must end on a character that settles it, so that more text cannot change its match.
    With no `starts` it applies at the start of a line.
    """

    def register(method: Any) -> Any:
        for rules in [_RULES.setdefault(char, []) for char in starts] or [_LINE_RULES]:
            rules.append((regex.compile(pattern, regex.DOTALL), method))
        return method

    return register


class Cleaner:
    def __init__(self) -> None:
        self._characters, self._out = Characters(), PlainText()
        self._held = ""
        self._before = "\n"  # The character before what is held.
        self._is_line_start = True
        self._line_kind = ""
        self._closer: Any = None  # All is skipped up to this.
        self._depth = 0
        self._is_in_code = False
        self._next_numbers = {1}  # That would go on a list. Any other number is a word.

    @property
    def is_skipping(self) -> bool:
        return self._closer is not None

    @property
    def may_change(self) -> bool:
        """Whether it holds something other than the marks that close emphasis or a line."""
        return bool(self._held.strip("*_`!\n ")) and not self.is_skipping

    def push(self, text: str) -> list[str | Pause]:
        self._held += self._characters.push(text)
        self._scan(is_whole=False)
        return self._out.take()

    def flush(self, may_go_on: bool = False) -> list[str | Pause]:
        """With `may_go_on` the writer has only paused, perhaps inside a tag, a link or a fence."""
        is_inside = self._closer or self._held.startswith(("<", "]", "`"))
        if self._held and not (may_go_on and is_inside):
            self._held += _END
            self._scan(is_whole=True)
            self._held = ""
        # Clients that send a sentence at a time leave out the line ends.
        self._is_line_start |= not may_go_on and self._before in ".!?:。！？："
        return self._out.take()

    def _scan(self, is_whole: bool) -> None:
        text, at = self._held, 0
        while at < len(text) and text[at] != _END:
            if self._closer:
                if not (closed := self._closer.search(text, at, partial=True)) or closed.partial:
                    at = max(closed.start() if closed else len(text), len(text) - MAX_HELD_CHARS)
                    break
                end = self._close(closed)
            elif (found := self._step(text, at, is_whole)) is not None:
                end = found
            else:
                break
            if end > at:
                at, self._before = end, text[end - 1]
        self._held = text[at:]

    def _close(self, match: Match) -> int:
        """A fence that names a language opens a block within the block."""
        self._depth += 1 if match.lastgroup == "inner" else -1
        if self._depth < 0:
            self._closer, self._depth = None, 0
        return int(match.start("next") if match.lastgroup == "next" else match.end())

    def _step(self, text: str, at: int, is_whole: bool) -> int | None:
        """Where the next step starts. None if that takes more text."""
        if self._is_line_start:
            end = self._apply(_LINE_RULES, text, at, is_whole)
            self._is_line_start &= end != at
            return end
        if plain := (_ROW_PLAIN if self._line_kind == "row" else _PLAIN).match(text, at):
            self._out.write(plain[0])
            return int(plain.end())
        end = self._apply(_RULES.get(text[at], ()), text, at, is_whole)
        if end == at:
            self._out.write(text[at])
            return at + 1
        return end

    def _apply(self, rules: Iterable[Rule], text: str, at: int, is_whole: bool) -> int | None:
        limit = at + MAX_HELD_CHARS
        may_grow = not is_whole and len(text) < limit
        for pattern, method in rules:
            if not (match := pattern.match(text, at, limit, partial=may_grow)):
                continue
            if match.partial:
                return None
            if method(self, match) is not False:
                return int(match.start("next") if "next" in pattern.groupindex else match.end())
        return at

    @_rule("", r" ")
    def _indent(self, match: Match) -> None:
        pass

    @_rule("", r"\n")
    def _blank_line(self, match: Match) -> None:
        self._out.end_block()

    @_rule("", r"(`{3,}+|~{3,}+)[^`\n\0]*+(?P<next>[\n\0])")
    def _fence(self, match: Match) -> None:
        self._out.end_block()
        self._closer = regex.compile(
            rf"\n[ >]{{0,16}}{match[1][:8]}(?:(?P<inner>[A-Za-z])|(?P<next>.))", regex.DOTALL
        )

    @_rule("", r"(?:[-*_=|:+] *+){3,}+(?P<next>[\n\0])")
    def _ruler(self, match: Match) -> None:
        self._out.end_block()

    @_rule("", r"#{1,6} ")
    @_rule("", r"#{2,6}(?P<next>\p{L})")
    def _heading(self, match: Match) -> None:
        self._out.end_block()
        self._line_kind = "heading"

    @_rule("", r">++ ?+(?P<next>[^0-9$])")
    def _quotation(self, match: Match) -> None:
        pass

    @_rule("", r"\[[ xX]\] |[-*+–] |[•◦‣⁃·●○■□\x01]")
    def _bullet(self, match: Match) -> None:
        self._out.end_block()

    @_rule("", r"\*\*(?P<next>[\p{Lu}\p{Lo}\p{N}])")
    def _label(self, match: Match) -> None:
        self._out.end_block()
        self._line_kind = self._line_kind or "label"

    @_rule("", r"([0-9]{1,3})[.)．）](?P<next>\p{Han})")
    @_rule("", r"([0-9]{1,3})(?:[.)] ++|、)(?P<next>[^\n\0])")
    def _numbered(self, match: Match) -> bool:
        if (number := int(match[1])) not in self._next_numbers:
            return False
        self._next_numbers = self._next_numbers - {number} | {1, number + 1}
        self._out.end_block()
        return True

    @_rule("", r"\|")
    def _row(self, match: Match) -> None:
        self._out.end_block()
        self._line_kind, self._is_line_start = "row", False

    @_rule("", r"\[[^\]\n\0]{1,40}\]: (?:https?://|<)")
    def _link_definition(self, match: Match) -> None:
        self._closer = regex.compile(r"\n")

    @_rule("\n", r"\n")
    def _line_end(self, match: Match) -> None:
        # A line that is all bold is a heading.
        if self._line_kind and (self._line_kind != "label" or self._before == "*"):
            self._out.end_block()
        else:
            self._out.wrap()
        self._is_line_start, self._line_kind, self._is_in_code = True, "", False

    @_rule(" |", r" *+\|")
    def _cell(self, match: Match) -> None:
        if self._before == " " and not self._is_in_code:
            self._line_kind = "row"  # A row need not start with a bar.
        self._out.cell()

    @_rule("*", r"\*++(?P<next>.)")
    def _stars(self, match: Match) -> bool:
        sides = self._before + match["next"]
        if match.end() - match.start() == 2 and sides == "  ":
            return False
        if sides.isdigit() or (self._before == ")" and sides[1] in "(0123456789"):
            self._out.write("^" if match[0][:-1] == "**" else "*")
        return True

    @_rule("_", r"_++(?P<next>.)")
    def _underscores(self, match: Match) -> bool:
        return not (_WORD_CHAR.match(self._before) and _WORD_CHAR.match(match["next"]))

    @_rule("`", r"`++(?P<next>.)")
    def _backticks(self, match: Match) -> None:
        is_apostrophe = _WORD_CHAR.match(self._before) and _WORD_CHAR.match(match["next"])
        self._is_in_code = not (self._is_in_code or is_apostrophe)

    @_rule("~", r"~~")
    @_rule("$", r"\$\$")
    @_rule("^", r"\^_*+\^")
    @_rule("\x1b", r"\x1b\[[0-9;?]*+[A-Za-z]")
    @_rule("<", r"<\|[^|<>\s\0]++\|>")
    @_rule("<", r"<\?xml [^<>\0]*+>")
    @_rule("[", r"\[!(?P<next>[A-Z])")
    @_rule("[", r"\[(?:\^[\w-]++|laughter|laughs|sighs?)\]")
    @_rule("【", r"【[0-9:]++†[^】\n\0]*+】")
    def _nothing(self, match: Match) -> None:
        pass

    @_rule("#", r"#++ *+(?P<next>[\n\0])")
    def _heading_end(self, match: Match) -> bool:
        return self._line_kind == "heading" and self._before == " "

    @_rule("]", r"\]\[[^\]\n\0]{0,40}\]")
    @_rule("!", r"!\[")
    def _link_part(self, match: Match) -> bool:
        if match[0] == "![" and self._before not in " \n[":
            self._out.write("!")
        self._out.gap()
        return match[0] == "![" or not self._is_in_code

    @_rule("]", r"\]\((?:[^()\n\0]|\([^()\n\0]*+\))*+\)")
    def _link_target(self, match: Match) -> bool:
        self._out.gap()
        return not self._is_in_code

    @_rule("]", r"\]\(")
    def _long_link_target(self, match: Match) -> bool:
        if not self._is_in_code:
            self._closer = regex.compile(r"[)\n]")
        self._out.gap()
        return not self._is_in_code

    @_rule("[]\x1b•" + GAP, r".")
    def _gap(self, match: Match) -> None:
        self._out.gap()

    @_rule("<", r"<!--")
    def _comment(self, match: Match) -> None:
        if not self._is_in_code:
            self._closer = regex.compile("-->")

    @_rule("<", r"<(script|style)>(?P<next>[ ,.])")
    @_rule("<", r"<([a-z_]++)>(?P<next> (?:tag|block|element))")
    def _mention(self, match: Match) -> bool:
        """Prose that names one of these would otherwise be skipped to its end."""
        if self._before == " ":
            self._out.write(match[1])
        return self._before == " "

    @_rule("<", r"<(https?://[^\s<>\0]++|[\w.+-]++@[\w.-]++)>")
    def _autolink(self, match: Match) -> None:
        self._out.write(match[1])

    # The first attribute needs its value, or "a <b and c> d" would be a tag.
    @_rule("<", rf"<(/?)([A-Za-z][\w:-]*+)((?:{_NAME}{_IS}(?:{_NAME}(?:{_IS})?)*)?)\s*+(/?)>")
    def _tag(self, match: Match) -> None:
        is_closing, name = bool(match[1]), match[2].lower()
        is_word = match[0] == f"<{name.title()}>" and name not in tags.KNOWN  # "Press <Enter>"
        if self._is_in_code or is_word:
            self._out.gap()
            self._out.write(match[2])
        elif name == "break" and not is_closing:
            self._out.pause(Pause.of(match[3]))
        elif name in tags.UNSPOKEN and not (is_closing or match[4]):
            self._closer = regex.compile(f"(?i)</{name} {{0,8}}>")
        elif name in tags.BLOCKS:
            self._out.end_block()
        if name not in tags.INSIDE_WORDS:
            self._out.gap()

    @_rule("<", r"<[A-Za-z]++\s++[\w:-]++=[^<>\n\0]*+(?P<next>\0)")
    def _tag_cut_short(self, match: Match) -> None:
        pass

    @_rule("&", r"&(?:[A-Za-z]{2,8}|#[0-9]{1,6}|#x[0-9A-Fa-f]{1,5});")
    def _entity(self, match: Match) -> None:
        self._out.write(Characters().push(html.unescape(match[0])).replace(GAP, "").strip("\x1b"))

    @_rule("\\", r"\\(" + "|".join(tags.LATEX) + r")(?P<next>[^A-Za-z])")
    def _formula_word(self, match: Match) -> None:
        self._out.write(f" {tags.LATEX[match[1]]} ")

    @_rule("\\", r"\\d?frac\{([^{}\\\0]++)\}\{([^{}\\\0]++)\}")
    def _formula_fraction(self, match: Match) -> None:
        self._out.write(f" {match[1]} / {match[2]} ".replace(GAP, ""))

    @_rule("\\", r"\\([!-/:-@\[-`{-~\n])")
    def _escape(self, match: Match) -> None:
        if match[1] in "*[]()`\n":
            self._out.gap()
        else:
            self._out.write(match[1])


def clean(text: str) -> str:
    """A whole text, without its pauses."""
    cleaner = Cleaner()
    return "".join(
        piece for piece in cleaner.push(text) + cleaner.flush() if isinstance(piece, str)
    )
