"""Tells Japanese from Chinese before any kana has come, by the forms of its characters.

Each country's character set lists its common characters first, so no data of ours is needed.
"""

from functools import lru_cache

import regex

from serve_app.text.normalize.tokens import is_unspaced
from serve_app.text.normalize.window import Window

MAX_AHEAD = 12
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}々]")
_STOP = regex.compile(r"[。！？!?]")
# In daily use in Japan, though its character set has them among the rare.
_ALSO_JAPANESE = frozenset("丼傲刹哺喩嗅嘲毀彙恣惧慄憬拉摯曖楷鬱璧瘍箋籠緻羞訃諧貪踪辣錮餃炒")
_JAPANESE_WORD = regex.compile("丁目|番地|令和|平成|曜日|午前|午後|料金|受付|割引|無料")
_MOSTLY_CHINESE = frozenset("我是的了在有和")


def chinese_or_japanese(window: Window) -> str:
    """Or "und", where it is as likely to be traditional Chinese as Japanese."""
    if "〒" in window.at(0).core + window.at(-1).core:
        return "ja"
    seen = [token.core[0] for token in window.behind if is_unspaced(token.core)]
    if found := set(map(_language, seen)) - {""}:
        return "zh" if "zh" in found else "ja"
    for index in range(1, MAX_AHEAD + 1):
        last = window.at(index - 1)
        if not last.written or _STOP.search(last.trail):
            break
        if is_unspaced(core := window.at(index).core):
            if language := _language(core[0]):
                return language
            seen.append(core[0])
    if _JAPANESE_WORD.search("".join(seen)):
        return "ja"
    is_simplified = all(_encode(char, "gb2312") for char in seen)
    return "zh" if is_simplified or _MOSTLY_CHINESE.intersection(seen) else "und"


@lru_cache(maxsize=4096)
def _language(char: str) -> str:
    if _KANA.match(char):
        return "ja"
    simplified, traditional = _encode(char, "gb2312"), _encode(char, "big5")
    if b"\xb0" <= _encode(char, "euc_jp") < b"\xd0" or char in _ALSO_JAPANESE:
        return "" if simplified or traditional else "ja"
    return "zh" if b"\xb0" <= simplified < b"\xd8" or b"\xa4" <= traditional < b"\xc7" else ""


def _encode(char: str, codec: str) -> bytes:
    return char.encode(codec, "ignore")
