"""Common LaTeX, as the signs that the reader knows."""

import regex

from serve_app.text.markup.characters import literal
from serve_app.text.markup.scanner import WORD_CHAR, Match, Rules, Scanner
from serve_app.text.tagged import Tagged

RULES = Rules()

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi rho sigma tau "
    "upsilon phi chi psi omega"
)
_COMMANDS = (
    {form: name for name in _GREEK.split() for form in (name, name.title(), f"var{name}")}
    | {"times": "×", "cdot": "×", "div": "÷", "pm": "±", "approx": "≈", "sqrt": "√", "pi": "π"}
    | {"leq": "≤", "geq": "≥", "neq": "≠", "infty": "∞", "ldots": "...", "cdots": "..."}
    | dict.fromkeys(["text", "textbf", "mathrm", "mathbf", "mathbb", "boxed", "left", "right"], "")
)
# Outside a formula these may be folders in a path.
_INNER_COMMANDS = _COMMANDS | {"le": "≤", "ge": "≥", "ne": "≠", "lt": "<", "gt": ">", "quad": ""}
_GROUP = r"\{((?:[^{}]|\{[^{}]*+\})*+)\}"
_REWRITES = [
    (regex.compile(pattern), text)
    for pattern, text in [
        (r"\^\{?\\circ\}?", "°"),
        (r"\\[dt]?frac\{(\d+)\}\{(\d+)\}", r" \1/\2 "),
        (rf"\\[dt]?frac{_GROUP}{_GROUP}", r" \1 ÷ \2 "),
        (r"\{,\}", ","),
        (r"(?<=\d)\\,(?=\d{3})", ","),
        (r"\\[,;:! ]", " "),
        (r"\\(?=[%{}])", ""),
        (r"\^\{([^{}]*)\}", r"^\1 "),
    ]
]
_COMMAND = regex.compile(r"\\([A-Za-z]+)")
# The reader would take these for a hyphen or a range.
_MINUS = regex.compile(r"(?<=[\w)] ?)[-−]|[-−](?![\d.])")
_SILENT = regex.compile(r"[{}_\\ ]+")
_SIGN = r"[-+=<>*/^_{}()\[\]|'!×÷±≤≥≠≈−\p{Greek}]|\\text\{[^{}$\n\0]*+\}|\\[A-Za-z]++|\\[,;:! %{}]"
# A word ends these, so that a price waits no longer than it would for "million".
_TERM = rf"(?:{_SIGN}|[0-9]++|[.,][0-9]|[A-Za-z](?![A-Za-z])| )"
_ANY_TERM = rf"(?:{_SIGN}|[0-9.,: ]|[A-Za-z]{{1,3}}+(?![A-Za-z]))"


@RULES.on("$", rf"\$([0-9]{_TERM}*+|[^\s$0-9\0](?<=[-(\\{{|\p{{L}}]){_ANY_TERM}*+)\$(?P<next>.)")
@RULES.on("$", rf"\$(\\[A-Za-z]++{_ANY_TERM}*+)\$(?P<next>.)")
def _inline(scan: Scanner, match: Match) -> bool:
    is_in_word = WORD_CHAR.match(scan.before) or WORD_CHAR.match(match["next"])
    if scan.is_in_code or is_in_word or match[1][-1] in " -/":
        return False
    _formula(scan, match)
    return True


@RULES.on("$", rf"\$\$({_ANY_TERM}++)\$\$")
@RULES.on("\\", rf"\\\(({_ANY_TERM}++)\\\)")
@RULES.on("\\", rf"\\\[({_ANY_TERM}++)\\\]")
def _formula(scan: Scanner, match: Match) -> None:
    text = match[1]
    for pattern, plain in _REWRITES:
        text = pattern.sub(plain, text)
    text = _COMMAND.sub(lambda name: f" {_INNER_COMMANDS.get(name[1], name[1])} ", text)
    scan.out.gap()
    first, *subtracted = _MINUS.split(_SILENT.sub(" ", text).strip().replace(" ^", "^"))
    scan.out.write(first)
    for term in subtracted:
        scan.out.space()
        scan.out.write_tagged(Tagged("minus", "−"))
        scan.out.write(f" {term}")


@RULES.on("$", r"\$\$")
def _delimiter(scan: Scanner, match: Match) -> None:
    pass


@RULES.on("\\", r"\\(" + "|".join(_COMMANDS) + r")(?P<next>[^A-Za-z])")
def _command(scan: Scanner, match: Match) -> None:
    scan.out.write(f" {_COMMANDS[match[1]]} ")


@RULES.on("\\", r"\\d?frac\{([^{}\\\0]++)\}\{([^{}\\\0]++)\}")
def _fraction(scan: Scanner, match: Match) -> None:
    scan.out.write(literal(f" {match[1]} / {match[2]} "))
