"""Addresses of mail and web, and file names."""

from collections.abc import Callable, Mapping

import regex

_ENDINGS = (
    "com|org|net|edu|gov|io|ai|co|dev|app|info|biz|me|tv|uk|de|fr|cn|jp|ca|au|eu|us|ly|xyz|"
    "pdf|txt|csv|json|yaml|yml|html|py|js|ts|md|png|jpg|zip|exe|docx|xlsx|mp3|mp4|wav|"
    "doc|xls|pptx|jpeg|gif|svg|xml|toml|ini|cfg|log|sh|css|tsx|cpp|gz|nz|ie|tech|cloud|shop|store"
)
ADDRESS = regex.compile(
    r"(?:[a-z]{2,8}://|(?i:www)\.)\S+|[\w.+&'-]+@[\w-]+\.\S+"
    rf"|(?:[\w-]+\.)+(?:{_ENDINGS})(?:[/:?]\S*)?|~?(?:/[\w.-]+){{2,}}/?"
)
_PIECE = regex.compile(r"[0-9]+|[\p{L}\p{M}]+|.")
_ENGLISH = {".": "dot", "@": "at", "/": "slash", "-": "dash", "_": "underscore", ":": "colon"}
_ENGLISH |= {"?": "question mark", "=": "equals", "&": "ampersand", "#": "hash", "+": "plus"}
_ENGLISH |= {
    "%": "percent",
    "~": "tilde",
    "\\": "backslash",
    "*": "star",
    "www": "WWW",
    "http": "HTTP",
    "https": "HTTPS",
}
_ENGLISH |= {"'": "apostrophe"}
_CHINESE = _ENGLISH | {".": "点", "/": "斜杠", "-": "杠", "_": "下划线", ":": "冒号", "?": "问号"}
_CHINESE |= {"=": "等于", "#": "井号", "+": "加"}
_JAPANESE = _ENGLISH | {".": "ドット", "@": "アットマーク", "/": "スラッシュ", "-": "ハイフン"}
_JAPANESE |= {"_": "アンダーバー", ":": "コロン", "?": "クエスチョン", "=": "イコール"}
_JAPANESE |= {"&": "アンド", "#": "シャープ", "+": "プラス", "%": "パーセント", "~": "チルダ"}
_JAPANESE |= {"\\": "バックスラッシュ", "*": "アスタリスク", "'": "アポストロフィ"}
_NAMES: Mapping[str, Mapping[str, str]] = {"en": _ENGLISH, "zh": _CHINESE, "ja": _JAPANESE}


def read_address(text: str, language: str, digits: Callable[[str], str]) -> str:
    """People leave out "https://" and a last slash."""
    names = _NAMES[language]
    pieces = _PIECE.findall(regex.sub(r"^https?://|/$", "", text))
    said = (
        digits(p) if "0" <= p[0] <= "9" else names.get(p, p if p[0].isalpha() else "")
        for p in pieces
    )
    return " ".join(filter(None, said))
