"""Phone numbers, codes and addresses of mail and web, which are read piece by piece."""

import regex

from serve_app.text.normalize.european import amounts, numbers
from serve_app.text.normalize.european.spot import Readings, Spot, taking
from serve_app.text.normalize.european.tables import de
from serve_app.text.normalize.european.tables.locale import Locale
from serve_app.text.normalize.tokens import Token
from serve_app.text.normalize.window import Window

_GROUP = regex.compile(r"[+#]?\(?\d+(?:\)?[-./)]\d+)*")
_DECIMAL = regex.compile(r"(?:0|[1-9]\d*)\.\d+|[1-9]\d{0,2}(?:\.\d{3})+")
_RANGE = regex.compile(r"([1-9]\d{0,5}|0)-([1-9]\d{0,5}|0)")
_VERSION = regex.compile(r"(v?)(\d{1,4}(?:\.\d{1,4}){1,3})")
_VERSION_LABELS = ("versión", "versão", "version", "versione", "ios", "android", "ip", "firmware")
_LAST_GROUP = regex.compile(r"\d{3}(?:,\d|\p{Sc})")
_YEAR = regex.compile(r"(?:19|20)\d\d")
_PIECE = regex.compile(r"[0-9]+|[\p{L}\p{M}]+|.")
_MIXED = regex.compile(r"#?[\p{L}0-9]+(?:[-/.][\p{L}0-9]+)*")
_IBAN_START = regex.compile(r"[A-Z]{2}\d\d")
_GERMAN_LABEL = regex.compile(r"(?:nummer|code|-nr|-id|pin)$")
_GERMAN_PHONE = regex.compile(r"(?:telefon|ruf|handy|fax|mobil|service)")
_AIRLINE = regex.compile(r"[A-Z]{2,3}|[A-Z]\d|\d[A-Z]")
_FLIGHT_NUMBER = regex.compile(r"\d{1,4}")
_SHORT_PHONE = regex.compile(r"\d{3} (?!\d00)\d{3}")
_NUMBERED = regex.compile(r"#([1-9]\d{0,2})(?:-?([A-Z]))?")
_LABEL_REACH, _FLIGHT_REACH, _PARTICLE_REACH = 7, 5, 5
_MAX_GROUPS, _MAX_CHARS = 7, 40
# No amount is written in these groups without a unit.
_MIN_PHONE_DIGITS = 9


def read_digits(spot: Spot) -> Readings:
    """Digits that name something, in one token or several."""
    core, locale = spot.core, spot.locale
    if len(core) > _MAX_CHARS or not _GROUP.fullmatch(core):
        return None
    label = spot.label()
    is_phone = label in locale.phone_labels or bool(_GERMAN_PHONE.match(label))
    is_code = label in locale.code_labels or bool(_GERMAN_LABEL.search(label)) or core[0] == "#"
    is_code = is_code or any(_IBAN_START.fullmatch(token.core) for token in spot.window.behind)
    groups = _groups(spot)
    is_code = is_code or _is_typed(spot, groups, label)
    runs = regex.findall(r"\d+", " ".join(groups))
    num_digits = sum(map(len, runs))
    if len(groups) == 1 and _is_range(spot, label):
        return None
    is_phone = is_phone or _is_short_phone(spot, groups, label)
    if len(groups) == 1 and _DECIMAL.fullmatch(core):
        is_named = (is_phone or is_code) and num_digits >= 8
    elif is_code or (is_phone and label != "unter"):
        is_named = num_digits >= (3 if is_phone or _is_secret(label) or core[0] == "0" else 4)
    else:
        is_named = _has_shape_of_code(spot, groups, runs) or _is_short_phone(spot, groups, label)
        is_named = is_named or (num_digits >= 4 and _has_far_label(spot, groups))
    if not is_named or amounts.is_measured(spot, len(groups) - 1):
        return None
    if not is_phone and _is_amount(spot, groups, label):
        return None
    if is_phone and num_digits <= 4 and locale.language == "fr" and core[0] != "0":
        return None if num_digits < 4 else [_run(core, locale, in_pairs=True)]
    in_pairs = locale.language == "fr" and (is_phone or core[0] in "+0") and num_digits >= 8
    in_pairs = in_pairs and [len(run) for run in runs[-3:]] != [3, 3, 4]  # North American.
    said = [_group(group, locale, in_pairs) for group in groups]
    if core[0] in "+#" and not (core[0] == "#" and spot.before == locale.marks["#"].lower()):
        said[0] = f"{locale.marks[core[0]]} {said[0]}"
    # The commas make the voice pause between groups.
    ends = [spot.window.at(index).trail for index in range(len(said) - 1)]
    return [text + "," * (not end) for text, end in zip(said, [*ends, "."], strict=True)]


def read_numbered(spot: Spot) -> Readings:
    """A house or a rank, too short for a code."""
    if not (match := _NUMBERED.fullmatch(spot.core)):
        return None
    name = spot.locale.marks["#"]
    is_said = spot.before in (name.lower(), "n°", "n.°", "núm", "nr")
    return taking(1, name * (not is_said), numbers.cardinal(int(match[1]), spot.locale), match[2])


def _is_typed(spot: Spot, groups: list[str], label: str) -> bool:
    """After a verb of entering. Amounts and years are entered too."""
    locale, text = spot.locale, "".join(groups)
    if label not in locale.entering or spot.before not in (label, "sie", *locale.before_phone):
        return False
    if not text.isdigit() or len(spot.core) < 3 or text.endswith("00") or _YEAR.fullmatch(text):
        return False
    if spot.follows(locale.amount_words):
        return False
    ahead = (token.key for token in spot.ahead(_PARTICLE_REACH, len(groups) - 1))
    return spot.language != "de" or label.startswith("tipp") or "ein" in ahead


def _is_range(spot: Spot, label: str) -> bool:
    """In spite of a label, as in "your order in 24-48 hours"."""
    match = _RANGE.fullmatch(spot.core)
    if not match or int(match[1]) >= int(match[2]):
        return False
    if spot.after().key in spot.locale.spans:
        return True
    is_governed = spot.before in spot.locale.prepositions and not _is_secret(label)
    return is_governed and len(match[1]) < 4 and spot.is_plural(spot.after())


def _is_short_phone(spot: Spot, groups: list[str], label: str) -> bool:
    """Such as "116 117", which could be an amount."""
    if spot.before not in spot.locale.before_phone:
        return False
    if label == "unter" and spot.before == "nummer":
        return len("".join(groups)) >= 3
    if not _SHORT_PHONE.fullmatch(" ".join(groups)):
        return False
    after = spot.after(1)
    return after.key not in spot.locale.spans and (label == "unter" or not spot.is_plural(after))


def _has_far_label(spot: Spot, groups: list[str]) -> bool:
    """As in "your code for the door is 4821", where the label is the subject."""
    window, locale = spot.window, spot.locale
    if spot.before not in locale.copulas and window.at(-1).trail != ":":
        return False
    if _YEAR.fullmatch(spot.core) or any(
        token.key in locale.amount_words for token in window.behind
    ):
        return False
    for back in range(1, _LABEL_REACH + 1):
        token = window.at(-back)
        if back > 1 and (token.trail or token.key in (*locale.copulas, locale.marks["and"])):
            return False
        if token.key in locale.secrets or (
            spot.language == "de" and _GERMAN_LABEL.search(token.key)
        ):
            is_object = any(window.at(-back - i).key in locale.prepositions for i in (1, 2))
            return not is_object and not spot.is_plural(spot.after(len(groups) - 1))
    return False


def _is_amount(spot: Spot, groups: list[str], label: str) -> bool:
    """In spite of a label, as in "an order of 1250 parts" and "the invoice of 2024"."""
    if not all(group.isdigit() for group in groups) or spot.core[0] == "0" or _is_postcode(spot):
        return False
    after = spot.after(len(groups) - 1)
    if _LAST_GROUP.match(after.core):
        return True
    if _is_secret(label):
        return False
    is_year = _YEAR.fullmatch(spot.core) and spot.before in ("del", "en", "em", "in")
    if is_year or (spot.before in ("de", "di") and len(spot.core) < 7):
        return len(groups) == 1
    is_plural = after.core.endswith("i" if spot.language == "it" else "s")
    return spot.is_noun(after) and (is_plural or groups[-1].endswith("00"))


def read_version(spot: Spot) -> Readings:
    """Also an IP address."""
    match = _VERSION.fullmatch(spot.core)
    if not match or not (match[1] or spot.label() in _VERSION_LABELS):
        return None
    parts = (numbers.padded(part, spot.locale) for part in match[2].split("."))
    return taking(1, match[1], f" {spot.locale.marks['.']} ".join(parts))


def _is_secret(label: str) -> bool:
    return label.startswith(("cod", "cód", "pin", "clave", "senha", "termin", "final", "end"))


def _groups(spot: Spot) -> list[str]:
    window, groups = spot.window, [spot.core]
    while len(groups) < _MAX_GROUPS and window.at(len(groups) - 1).trail in ("", ")"):
        token = window.at(len(groups))
        if not _GROUP.fullmatch(token.core) or token.said is not None or token.core[0] in "+#":
            break
        groups.append(token.core)
    return groups


def _has_shape_of_code(spot: Spot, groups: list[str], runs: list[str]) -> bool:
    core, num_digits = spot.core, sum(map(len, runs))
    if core[0] == "+":
        return num_digits >= 8
    if core[0] == "0":
        return num_digits >= 3 and "." not in core[:2]
    if len(groups) > 1 and all(group.isdigit() for group in groups):
        if len(core) <= 3 and all(len(group) == 3 for group in groups[1:]):
            is_round = groups[-1] == "000" or spot.language not in ("es", "pt", "it")
            return num_digits == _MIN_PHONE_DIGITS and not is_round
        return len(runs) > 2 or (num_digits >= 8 and {*map(len, groups)} != {4})
    if len(runs) == 1:
        return (num_digits >= 7 and not core.endswith("000")) or _is_postcode(spot)
    if match := _RANGE.fullmatch(core):
        low, high = match.groups()
        is_round = low.endswith("0") and high.endswith("0")
        is_years = len(low) == len(high) == 4 and 0 < int(high) - int(low) < 200 and low < "2200"
        return num_digits >= 7 and not is_round and not is_years
    return num_digits >= 7 and not any(_DECIMAL.fullmatch(part) for part in core.split("-")[-1:])


def _is_postcode(spot: Spot) -> bool:
    """Before a town. The French say theirs as a number."""
    if len(spot.core) not in (4, 5) or spot.language == "fr":
        return False
    before, town = spot.window.at(-1), spot.after()
    if not town.core.istitle() or not spot.is_noun(town):
        return False
    if spot.language != "de":
        return len(spot.core) == 5
    if _YEAR.fullmatch(spot.core):
        return _is_house_number(before) and before.trail == ","
    return (
        town.key in de.CITIES
        or _is_house_number(before)
        or (spot.before == "in" and _is_house_number(spot.window.at(-2)))
    )


def _is_house_number(token: Token) -> bool:
    return token.core[:1].isdigit() and len(token.core) <= 4


def _group(text: str, locale: Locale, in_pairs: bool) -> str:
    return ", ".join(_run(run, locale, in_pairs) for run in regex.findall(r"\d+", text))


def _run(run: str, locale: Locale, in_pairs: bool) -> str:
    if not in_pairs or len(run) % 2:
        return numbers.digits(run, locale)
    return ", ".join(numbers.padded(run[i : i + 2], locale) for i in range(0, len(run), 2))


def read_mixed(spot: Spot) -> Readings:
    """Letters with digits: "AB-4521", "12B", "COVID-19"."""
    if not _MIXED.fullmatch(spot.core) or not any(char.isalpha() for char in spot.core):
        return None
    pieces = _PIECE.findall(spot.core.lstrip("#"))
    runs = [piece for piece in pieces if piece.isdigit()]
    if regex.search(r"\d\.\d|^\d.*[\d-]\p{Ll}{2,4}(?:/|$)|^\d+\p{Ll}{2}", spot.core):
        return None  # A measure in an unknown unit.
    is_short = len(runs) == 1 and len(runs[0]) <= (2 if pieces[0].isalpha() else 3)
    is_short = is_short and not (_IBAN_START.fullmatch(spot.core) and spot.label() == "iban")
    read = numbers.padded if is_short else numbers.digits
    said = [
        read(piece, spot.locale) if piece.isdigit() else _letters(piece)
        for piece in pieces
        if piece.isalnum()
    ]
    return taking(1, *said)


def is_airline(window: Window, locale: Locale) -> bool:
    """Whether the token may be an airline's code. Looks only behind."""
    core, before = window.at(0).core, window.at(-1)
    if len(core) > 3 or not _AIRLINE.fullmatch(core) or core in locale.currencies:
        return False
    if before.core.isupper() and core.lower() in locale.small_words:
        return False
    if before.key in locale.small_words and before.key not in (
        *locale.copulas,
        locale.marks["and"],
    ):
        return False
    keys = window.keys_behind(_FLIGHT_REACH)
    return any(key in locale.flights or key.endswith("flug") for key in keys)


def read_flight(spot: Spot) -> Readings:
    """Reads "LH 2034" as "LH2034"."""
    if not is_airline(spot.window, spot.locale):
        return None
    number = spot.after().core
    if not _FLIGHT_NUMBER.fullmatch(number) or amounts.is_measured(spot, 1):
        return None
    said = read_mixed(Spot(spot.window, spot.locale, f"{spot.core}-{number}", ""))
    return said and [*said, ""]


def _letters(piece: str) -> str:
    return " ".join(piece) if piece.isupper() and len(piece) <= 3 else piece


def read_address(text: str, locale: Locale) -> str:
    """People leave out "https://" and a last slash."""
    pieces = _PIECE.findall(regex.sub(r"^https?://|/$", "", text))
    return " ".join(
        numbers.digits(piece, locale)
        if "0" <= piece[0] <= "9"
        else piece
        if piece[0].isalpha()
        else locale.marks.get(piece, piece)
        for piece in pieces
    )
