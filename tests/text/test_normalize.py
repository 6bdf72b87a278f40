"""The hard lines of cases.jsonl (model-labelled), and `firstword normalize`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import regex

from serve_app.text.cleaner import clean
from serve_app.text.reader import say

LINES = Path(__file__).with_name("cases.jsonl").read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("case", [*map(json.loads, LINES)], ids=lambda case: case["kind"])
def test_case(case):
    words = regex.findall(r"[\w']+", say(clean(case["text"]), case["language"]).lower())
    assert regex.fullmatch(case["say"], (" " if case["language"] == "en" else "").join(words))


def test_command_prints_one_line_for_each_line(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("text: {lexicon: {Node.js: node jay ess}}")
    command = [Path(sys.executable).with_name("firstword"), "normalize", "--config", config]
    text = "**Node.js** is $5.\r\n\r\n我有2个。"
    done = subprocess.run(command, input=text.encode("utf-16"), capture_output=True, check=True)
    assert done.stdout.decode().splitlines() == ["node jay ess is five dollars.", "", "我有两个。"]
