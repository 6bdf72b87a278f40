"""Accuracy of the reader beside wetext alone, and its cost.

python -m load_tests.normalization FOLDER [--misses]

FOLDER holds the public sets: `*_en.tsv` and `*_zh.tsv` (category, written, spoken) and
`golden_rules.jsonl`.
"""

import argparse
import json
import time
from collections import defaultdict
from pathlib import Path

import regex
from wetext import Normalizer

from serve_app.text.reader import Reader, preload, say

PLAIN = "Thanks for waiting, and let me look into that for you right now. "
NUMERIC = "Order 48213 costs $1,249.99 and ships on March 4, 2025 at 9:05 AM. "


def bare(text: str) -> str:
    """Without case, punctuation or spaces."""
    return regex.sub(r"[^\p{L}\p{N}]", "", text.lower())


def library_alone(text: str, language: str) -> str | None:
    try:
        return str(Normalizer().normalize(text, lang=language))
    except Exception:
        return None


def report_readings(folder: Path, show_misses: bool) -> None:
    scores: dict[tuple[str, str], list[tuple[bool, bool]]] = defaultdict(list)
    for path in sorted(folder.glob("*.tsv")):
        language = path.stem.rpartition("_")[2]
        for line in path.read_text(encoding="utf-8").splitlines():
            category, written, spoken = line.split("\t")
            ours, theirs = say(written, language), library_alone(written, language)
            score = bare(ours) == bare(spoken), theirs is not None and bare(theirs) == bare(spoken)
            for key in ((path.stem, category), (path.stem, "~all"), ("~all", "~all")):
                scores[key].append(score)
            if show_misses and not score[0]:
                print(f"{written} | {spoken} | {ours}")
    print("| Set | Category | Rows | Firstword | wetext |\n|---|---|---|---|---|")
    for (name, category), rows in sorted(scores.items()):
        shares = (f"{sum(column) / len(rows):.1%}" for column in zip(*rows, strict=True))
        cells = name.lstrip("~"), category.lstrip("~"), str(len(rows)), *shares
        print(f"| {' | '.join(cells)} |")


def sentences(text: str, language: str) -> list[str]:
    reader = Reader(language)
    found = [""]
    for word in reader.push(text) + reader.flush():
        found[-1] += word.written
        if word.ends_sentence:
            found.append("")
    return [bare(sentence) for sentence in found if bare(sentence)]


def report_boundaries(folder: Path, show_misses: bool) -> None:
    scores: dict[str, list[bool]] = defaultdict(list)
    for line in (folder / "golden_rules.jsonl").read_text(encoding="utf-8").splitlines():
        rule = json.loads(line)
        is_right = sentences(rule["text"], rule["language"]) == list(map(bare, rule["sentences"]))
        scores[rule["language"]].append(is_right)
        scores["all"].append(is_right)
        if show_misses and not is_right:
            print(rule["language"], rule["sentences"])
    print("Boundaries:", ", ".join(f"{k} {sum(v)}/{len(v)}" for k, v in sorted(scores.items())))


def report_cost() -> None:
    for name, text in (("plain", PLAIN), ("numeric", NUMERIC)):
        words = [f"{word} " for word in text.split()] * 500
        reader = Reader("en-US")
        start = time.process_time()
        for word in words:
            reader.push(word)
        print(f"{name}: {(time.process_time() - start) / len(words) * 1e6:.1f} µs a word")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--misses", action="store_true", help="print each row that is missed")
    arguments = parser.parse_args()
    preload()
    report_readings(arguments.folder, arguments.misses)
    report_boundaries(arguments.folder, arguments.misses)
    report_cost()


if __name__ == "__main__":
    main()
