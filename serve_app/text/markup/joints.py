"""Parts sentences that were joined with no space, as when an agent's messages are run together."""

import regex

from serve_app.text.markup.scanner import AFTER_STOP, Match, Rules, Scanner
from serve_app.text.normalize.boundaries import is_first_word, is_title, words
from serve_app.text.normalize.tokens import Token

RULES = Rules()

_LAST_WORD = regex.compile(
    r"""(?r)(?:^| )["“(]*(\p{L}[\p{L}'’-]*|\p{Sc}?\d[\d,.:]*\p{L}*%?)["”)]*([.!?]+)$"""
)
_ENDINGS = words("com org net edu gov io co js py md txt pdf csv json html doc docx png jpg exe")
_OBJECTS = words("www self fmt os np pd tf nn torch sys http json io std obj ctx req res err")
_REPLIES = words("done okay ok sure thanks yes no great good right sorry hello hi perfect alright")
_PARTICIPLE = regex.compile(r"\p{L}+[aeiouy]\p{L}*(?:ing|ed|ly)")
_AFTER_WORD = regex.compile(r"""[\s\0,;:!?"”)*<—…]|\.\W|-\p{L}""")


@RULES.on(AFTER_STOP, r"(\p{Lu}[\p{Ll}'’]{0,24}+)([.-].|[^.-])")
def _joint(scan: Scanner, match: Match) -> bool:
    """It takes nothing: it only puts the space in."""
    last = _LAST_WORD.search(scan.out.line)
    if last and not scan.is_in_code and _AFTER_WORD.match(match[2]):
        before, after = Token.of(last[1], ""), Token.of(match[1], "")
        if last[2] != "." or _is_full_stop(before, after):
            scan.out.space()
    return False


def _is_full_stop(before: Token, after: Token) -> bool:
    if len(after.core) == 1:
        return after.core in "IA" and len(before.core) > 1 and not before.core.isupper()
    if after.key in _ENDINGS or before.core in _OBJECTS:
        return False
    is_prose = before.core.islower() or not before.core[0].isalpha() or is_title(before)
    # After a capital it may be a name in code, such as System.Console.
    is_prose = is_prose or before.key in _REPLIES or bool(_PARTICIPLE.fullmatch(before.core))
    return (is_prose and len(before.core) > 1) or before.core.isdigit() or is_first_word(after)
