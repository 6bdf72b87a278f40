"""Markdown, and the other marks that LLMs and terminals put in text."""

import regex

from serve_app.text.markup.characters import GAP, NO, YES
from serve_app.text.markup.scanner import WORD_CHAR, Match, Rules, Scanner
from serve_app.text.tagged import Tagged

RULES = Rules()


@RULES.on("", r" ")
def _indent(scan: Scanner, match: Match) -> None:
    pass


@RULES.on("", r"\n")
def _blank_line(scan: Scanner, match: Match) -> None:
    scan.out.end_block()


@RULES.on("", r"(`{3,}+|~{3,}+)[^`\n\0]*+(?P<next>[\n\0])")
def _fence(scan: Scanner, match: Match) -> None:
    scan.out.end_block()
    scan.closer = regex.compile(
        rf"\n[ >]{{0,16}}{match[1][:8]}(?:(?P<inner>[A-Za-z])|(?P<next>.))", regex.DOTALL
    )


@RULES.on("", r"(?:[-*_=|:+] *+){3,}+(?P<next>[\n\0])")
def _ruler(scan: Scanner, match: Match) -> None:
    scan.out.end_block()


@RULES.on("", r"#{1,6} ")
@RULES.on("", r"#{2,6}(?P<next>\p{L})")
def _heading(scan: Scanner, match: Match) -> None:
    scan.out.end_block()
    scan.line_kind = "heading"


@RULES.on("", r">++ ?+(?P<next>[^0-9$])")
def _quotation(scan: Scanner, match: Match) -> None:
    pass


@RULES.on("", r"\[[ xX]\] |[-*+–] |[•◦‣⁃·●○■□\x01-\x03]")
def _bullet(scan: Scanner, match: Match) -> None:
    scan.out.end_block()


@RULES.on("", r"\*\*(?P<next>[\p{Lu}\p{Lo}\p{N}])")
def _label(scan: Scanner, match: Match) -> None:
    scan.out.end_block()
    scan.line_kind = scan.line_kind or "label"


@RULES.on("", r"([0-9]{1,3})[.)．）](?P<next>\p{Han})")
@RULES.on("", r"([0-9]{1,3})(?:[.)] ++|、)(?P<next>[^\n\0])")
def _numbered(scan: Scanner, match: Match) -> bool:
    if (number := int(match[1])) not in scan.next_numbers:
        return False
    scan.next_numbers = scan.next_numbers - {number} | {1, number + 1}
    scan.out.end_block()
    return True


@RULES.on("", r"\|")
def _row(scan: Scanner, match: Match) -> None:
    scan.out.end_block()
    scan.line_kind, scan.is_line_start = "row", False


@RULES.on("", r"\[[^\]\n\0]{1,40}\]: (?:https?://|<)")
def _link_definition(scan: Scanner, match: Match) -> None:
    scan.closer = regex.compile(r"\n")


@RULES.on("\n", r"\n")
def _line_end(scan: Scanner, match: Match) -> None:
    # A line that is all bold is a heading.
    if scan.line_kind and (scan.line_kind != "label" or scan.before == "*"):
        scan.out.end_block()
    else:
        scan.out.wrap()
    scan.is_line_start, scan.line_kind, scan.is_in_code = True, "", False


@RULES.on(" |", r" *+\|")
def _cell(scan: Scanner, match: Match) -> None:
    if scan.before == " " and not scan.is_in_code:
        scan.line_kind = "row"  # A row need not start with a bar.
    scan.out.cell()


@RULES.on("*", r"\*(?P<next>[0-9])[0-9]{1,2}(?:[#,;?\n\0]|[. ][^0-9*])")
def _service_code(scan: Scanner, match: Match) -> bool:
    is_dialled = scan.out.line.lower().endswith(("dial ", "dialing ", "dialling ", "call "))
    if is_dialled:
        scan.out.write("*")
    return is_dialled


@RULES.on("*", r"\*++(?P<next>.)")
def _stars(scan: Scanner, match: Match) -> bool:
    sides = scan.before + match["next"]
    if match.end() - match.start() == 2 and sides == "  ":
        return False
    if sides.isdigit() or (scan.before == ")" and sides[1] in "(0123456789"):
        scan.out.write("^" if match[0][:-1] == "**" else "*")
    return True


@RULES.on("_", r"_++(?P<next>.)")
def _underscores(scan: Scanner, match: Match) -> bool:
    return not (WORD_CHAR.match(scan.before) and WORD_CHAR.match(match["next"]))


@RULES.on("`", r"`++(?P<next>.)")
def _backticks(scan: Scanner, match: Match) -> None:
    is_apostrophe = WORD_CHAR.match(scan.before) and WORD_CHAR.match(match["next"])
    scan.is_in_code = not (scan.is_in_code or is_apostrophe)


@RULES.on("~", r"~~")
@RULES.on("^", r"\^_*+\^")
@RULES.on("\x1b", r"\x1b\[[0-9;?]*+[A-Za-z]")
@RULES.on("<", r"<\|[^|<>\s\0]++\|>")
@RULES.on("<", r"<\?xml [^<>\0]*+>")
@RULES.on("[", r"\[!(?P<next>[A-Z])")
@RULES.on("[", r"\[(?:\^[\w-]++|laughter|laughs|sighs?)\]")
@RULES.on("【", r"【[0-9:]++†[^】\n\0]*+】")
def _nothing(scan: Scanner, match: Match) -> None:
    pass


@RULES.on("#", r"#++ *+(?P<next>[\n\0])")
def _heading_end(scan: Scanner, match: Match) -> bool:
    return scan.line_kind == "heading" and scan.before == " "


@RULES.on("]", r"\]\[[^\]\n\0]{0,40}\]")
@RULES.on("!", r"!\[")
def _link_part(scan: Scanner, match: Match) -> bool:
    if match[0] == "![" and scan.before not in " \n[":
        scan.out.write("!")
    scan.out.gap()
    return match[0] == "![" or not scan.is_in_code


@RULES.on("]", r"\]\((?:[^()\n\0]|\([^()\n\0]*+\))*+\)")
def _link_target(scan: Scanner, match: Match) -> bool:
    scan.out.gap()
    return not scan.is_in_code


@RULES.on("]", r"\]\(")
def _long_link_target(scan: Scanner, match: Match) -> bool:
    if not scan.is_in_code:
        scan.closer = regex.compile(r"[)\n]")
    scan.out.gap()
    return not scan.is_in_code


@RULES.on(YES + NO, r"(.)[ *\x01]*+(?P<next>.)")
def _mark_in_cell(scan: Scanner, match: Match) -> bool:
    """A tick or a cross is the cell's answer if it stands alone."""
    is_alone = scan.out.is_cell_empty and match["next"] in "|\n\0"
    if is_answer := scan.line_kind == "row" and is_alone:
        scan.out.write_tagged(Tagged("yes", "✅") if match[1] == YES else Tagged("no", "❌"))
    return is_answer


@RULES.on("[]\x1b•" + GAP + YES + NO, r".")
def _gap(scan: Scanner, match: Match) -> None:
    scan.out.gap()


@RULES.on("\\", r"\\([!-/:-@\[-`{-~\n])")
def _escape(scan: Scanner, match: Match) -> None:
    if match[1] in "*[]()`\n":
        scan.out.gap()
    else:
        scan.out.write(match[1])
