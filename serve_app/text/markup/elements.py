"""HTML and other tags. Only what is known to be markup is dropped: `<topic>` is a word."""

import html

import regex

from serve_app.text.markup import speech
from serve_app.text.markup.characters import Characters
from serve_app.text.markup.scanner import Match, Rules, Scanner
from serve_app.text.normalize.boundaries import words

RULES = Rules()

# Not meant for the listener, with all that they hold.
UNSPOKEN = words("think thinking tool_call function_call script style")
_BLOCKS = words("br p div li tr hr h1 h2 h3 h4 h5 h6")
_INSIDE_WORDS = words("b i u em strong span mark sup sub")
_OTHERS = words(
    "a s ul ol dl dt dd td th thead tbody tfoot pre kbd tt del ins abbr cite small big font img "
    "blockquote figcaption nav html wbr center speak emphasis eos unk pad"
)
_INLINE = words("a ins abbr small big font kbd tt emphasis prosody say-as")
_KNOWN = UNSPOKEN | _BLOCKS | _INSIDE_WORDS | _OTHERS | speech.NAMES
# Markup, unless they stand in a sentence as a word does.
_ALSO_WORDS = words(
    "code table body head header footer main section article aside summary details figure "
    "caption title form button label voice audio answer response output result reply final_answer"
)
_NAME = r"[A-Za-z][\w:-]*+"
_AFTER_WORD = " .,;:!?)'\"\n\0"
_UNSPOKEN_TAG = rf"<({'|'.join(sorted(UNSPOKEN))}){speech.ATTRIBUTES}>"
_AFTER_MENTION = r"(?: [\p{L}(]|[.,;:!?)”’/*_])"
_PAIRS = regex.compile(
    rf"""<{_NAME}(?:\s++[\w:-]++ *+=(?: *+(?:"[^"]*+"|'[^']*+'|“[^”]*+”)|"""
    r"[^\s<>\0]*(?<![.,;!?])))++(?: */?>| */(?=\0))?"
)


@RULES.on("<", r"<!--")
def _comment(scan: Scanner, match: Match) -> None:
    if not scan.is_in_code:
        scan.closer = regex.compile("-->")


@RULES.on("<", r"<(script|style)>(?P<next>[ ,.])")
@RULES.on("<", r"<([a-z_]++)>(?P<next> (?:tag|block|element))")
def _mention(scan: Scanner, match: Match) -> bool:
    """Prose that names one of these would otherwise be skipped to its end."""
    if scan.before == " ":
        scan.out.write(match[1])
    return scan.before == " "


@RULES.on("<", rf"{_UNSPOKEN_TAG}(?P<next> (?:tag|block|element|token)s?\W)")
@RULES.on("<", r"<(script|style)>(?P<next>,| (?:is|are|and|or|can|has|runs|loads|goes) )")
def _mention_anywhere(scan: Scanner, match: Match) -> None:
    _word(scan, match[1])


@RULES.on("<", rf"""{_UNSPOKEN_TAG}(?P<next>["'”’)\]*_])""")
def _quoted_mention(scan: Scanner, match: Match) -> bool:
    is_quoted = scan.before + match["next"] in ('""', "''", "“”", "‘’", "()", "[]", "**", "__")
    # In `"Go."<think>"` the first quote closes a sentence.
    if is_quoted := is_quoted and not scan.out.line.rstrip("\"'").endswith((".", "!", "?")):
        _word(scan, match[1])
    return is_quoted


@RULES.on("<", rf"{_UNSPOKEN_TAG}{_AFTER_MENTION}[^\0]*?</\1 *+>")
def _short_block(scan: Scanner, match: Match) -> bool:
    if not scan.is_in_code:
        scan.out.gap()
    return not scan.is_in_code


@RULES.on("<", rf"{_UNSPOKEN_TAG}(?P<next>{_AFTER_MENTION})")
def _unclosed_mention(scan: Scanner, match: Match) -> bool:
    is_mention = scan.out.is_mid_sentence and scan.before in " (\"'“‘/*_"
    if is_mention:
        _word(scan, match[1])
    return is_mention


@RULES.on("<", r"<(https?://[^\s<>\0]++|[\w.+-]++@[\w.-]++)>")
def _autolink(scan: Scanner, match: Match) -> None:
    scan.out.write(match[1])


@RULES.on("<", rf"<(/?)({_NAME})({speech.ATTRIBUTES})\s*+(/?)>")
def _tag(scan: Scanner, match: Match) -> bool:
    is_closing, name = bool(match[1]), match[2].lower()
    if scan.is_in_code:
        _word(scan, match[2])
    elif not (is_closing or match[3] or match[4] or name in _KNOWN):
        return False
    elif name in speech.NAMES:
        speech.apply(scan, name, match[3], is_closing, is_empty=bool(match[4]))
    elif name in UNSPOKEN and not (is_closing or match[4]):
        scan.closer = regex.compile(f"(?i)</{name} {{0,8}}>")
    elif name in _BLOCKS:
        scan.out.end_block()
    if name in _INLINE:
        scan.out.seam()
    elif name not in _INSIDE_WORDS or (name in ("sup", "sub") and scan.before.isdigit()):
        scan.out.gap()
    return True


@RULES.on("<", rf"<({_NAME})>(?P<next>.)")
def _word_or_wrapper(scan: Scanner, match: Match) -> bool:
    may_wrap = scan.before == "\n" and (match["next"] == "\n" or match[1] in _ALSO_WORDS)
    is_word = match["next"] in _AFTER_WORD and not may_wrap
    if is_word:
        _word(scan, match[1])
    elif match[1] in _ALSO_WORDS:
        scan.out.gap()
    return is_word or match[1] in _ALSO_WORDS


@RULES.on("<", rf"<({_NAME})>(?P<next>[^\0]*?</\1>)")
def _closed_later(scan: Scanner, match: Match) -> None:
    scan.out.gap()


@RULES.on("<", rf"</?+ ?+(?i:{'|'.join(sorted(speech.NAMES))}|speak)\b[^<>\n\0]{{0,300}}+.")
def _malformed(scan: Scanner, match: Match) -> bool | int:
    length = speech.apply_malformed(scan, match[0])
    return int(match.start()) + length if length else False


@RULES.on("<", r"<(/?)([a-z-]*+)(?P<next>\0)")
def _cut_short(scan: Scanner, match: Match) -> bool:
    is_begun = len(match[2]) > 2 and any(name.startswith(match[2]) for name in speech.NAMES)
    return bool(match[1]) or is_begun


@RULES.on("<", rf"<{_NAME}\s++[\w:-]++=[^<>\n\0]{{0,300}}+.")
def _unclosed(scan: Scanner, match: Match) -> bool | int:
    """Only its name and its pairs are markup: the words after them are the sentence's."""
    if scan.is_in_code or not (pairs := _PAIRS.match(match[0])):
        return False
    scan.out.gap()
    return int(match.start() + pairs.end())


@RULES.on("<", rf"<({_NAME}) ?>")
@RULES.on("<", r"<(\p{L}{2}[\w ,.'’/|-]{0,80}+)>")
@RULES.on("<", r"<<(\p{L}[\w ,.!?'’|-]{0,80}+)>>")
def _bracketed(scan: Scanner, match: Match) -> bool:
    if is_words := not match[1].endswith(" "):  # "a <max and b > 2" compares.
        _word(scan, match[1].replace("|", " / "))
    return is_words


@RULES.on("&", r"&(?:[A-Za-z]{2,8}|#[0-9]{1,6}|#x[0-9A-Fa-f]{1,5});")
def _entity(scan: Scanner, match: Match) -> None:
    scan.out.write(Characters().push(html.unescape(match[0])).strip("\x01\x02\x03\x1b"))


def _word(scan: Scanner, text: str) -> None:
    scan.out.gap()
    scan.out.write(text)
    scan.out.gap()
