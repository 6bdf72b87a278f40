"""Seeded text of the kinds that break parsers: long runs, combining marks, mixed scripts."""

import random

_GROUPS = [
    "abcdeiosxAIUSX",
    "0123456789",
    "....--''",
    " ",
    ".,;:!?-'\"()[]{}<>/\\_*#@&%$+=~^|`\n",
    "\u0301\u0308\u0327\u0338\u093f\u094d\u0e31\u0e49\u064e\u05b8\u3099\u200d\ufe0f\u00ad",
    "éßİǆяЖωאبकকகกაա한ᄀあ漢ሀ𐐀𠀀ﷺ㍿",
    "½²Ⅷ①٣५１€°…—’。，．·😂",
    ["U.S.A.", "'s", "n't", "ing", "un", "Dr.", "1st", "000", "www.", "http://", ".com", "km"],
    ["<think>", "</think>", "<break time='", "<a b=", "```", "**", "](", "[[", "&#", "\\frac{"],
]


def odd_text(seed):
    rng = random.Random(seed)

    def piece():
        if rng.random() < 0.1:
            code = rng.randrange(rng.choice([0x800, 0x3400, 0xD800, 0x20000]))
            return chr(code) if not 0xD800 <= code < 0xE000 else "\ufffd"
        return rng.choice(rng.choice(_GROUPS))

    def run():
        unit = "".join(piece() for _ in range(rng.choice([1, 2, 2, 2, 3, 3, 4, 8])))
        return (unit * rng.choice([1, 1, 2, 5, 20, 60, 200]))[:500]

    return "".join(run() + rng.choice(["", " "]) for _ in range(rng.randint(1, 4)))
