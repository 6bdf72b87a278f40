"""Reads an English token by the first rule that applies, or else by its form."""

from functools import cache, partial

import regex

from serve_app.text.normalize.en.forms import read_form
from serve_app.text.normalize.en.letters import settle_capitals
from serve_app.text.normalize.en.rules import (
    abbreviations,
    capitals,
    clinical,
    codes,
    dates,
    integers,
    keys,
    maths,
    measures,
    money,
    pairs,
    places,
    romans,
    times,
)
from serve_app.text.normalize.en.rules.context import Rule
from serve_app.text.normalize.en.tables import ABBREVIATIONS
from serve_app.text.normalize.window import Window

_CONTRACTION = regex.compile(r"(?!I's)[A-Za-z][a-z]*'[a-z]{1,2}")
_DIGIT = regex.compile("[0-9]")


class English:
    def __init__(self, region: str) -> None:
        self.read = _rules(region in ("gb", "au", "nz", "ie", "in", "za")).read


class _Rules:
    def __init__(self, is_day_first: bool) -> None:
        self._is_day_first = is_day_first
        self._with_digits: tuple[Rule, ...] = (
            places.postcode,
            keys.keypad,
            clinical.dose,
            times.duration,
            measures.stone,
            measures.unit,
            money.amount,
            partial(dates.numeric, is_day_first=self._is_day_first),
            dates.day,
            times.clock,
            codes.before_label,
            codes.groups,
            codes.lettered_groups,
            codes.identifier,
            codes.model,
            places.number,
            integers.integer,
            maths.term,
            pairs.slashed,
            partial(pairs.innings, plays_cricket=self._is_day_first),
            pairs.dashed,
            pairs.ratio,
            measures.quantity,
            keys.shortcut,
        )
        # Each with the ordinary-looking words that it may change.
        lettered: list[tuple[Rule, frozenset[str]]] = [
            (keys.keypad, frozenset()),
            (keys.shortcut, keys.WORDS),
            (places.compass, places.BEARINGS),
            *([] if self._is_day_first else [(places.state, frozenset[str]())]),
            (abbreviations.homograph, abbreviations.HOMOGRAPHS),
            (clinical.shorthand, clinical.WORDS),
            (measures.unit, measures.WORDS),
            (money.code_first, money.WORDS),
            (maths.sign, maths.WORDS),
            (places.street, places.WORDS),
            (abbreviations.shortened, abbreviations.WORDS),
            (dates.name, dates.WORDS),
            (romans.numeral, romans.WORDS),
            (capitals.capitals, frozenset()),
        ]
        self._without_digits = tuple(rule for rule, _ in lettered)
        self._for_word: dict[str, tuple[Rule, ...]] = dict.fromkeys(ABBREVIATIONS, ())
        for rule, known in lettered:
            self._for_word |= {word: (*self._for_word.get(word, ()), rule) for word in known}

    def read(self, window: Window) -> list[str]:
        core = window.at(0).core
        is_word = core.isalpha() and (core.islower() or core.istitle())
        if (is_word and (len(core) > 1 or core.isascii())) or _CONTRACTION.fullmatch(core):
            if core not in self._for_word:
                return [core]
            rules = self._for_word[core]
        else:
            rules = self._with_digits if _DIGIT.search(core) else self._without_digits
        for rule in rules:
            if said := rule(window):
                break
        else:
            said = [read_form(core, self._is_day_first)]
        return [settle_capitals(reading) for reading in said]


@cache
def _rules(is_day_first: bool) -> _Rules:
    return _Rules(is_day_first)
