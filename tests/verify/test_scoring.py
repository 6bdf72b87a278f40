import numpy as np
import pytest

from serve_app.verify.recording import Recording, leading_silence_s
from serve_app.verify.scoring import score

TEXT = "One, two three four five six seven eight nine ten eleven twelve."


def faults(heard, elapsed_s=1.0, is_truncated=False):
    take = Recording(TEXT, np.zeros(200, np.float32), 100, 0.05, elapsed_s, is_truncated)
    return " ".join(score("whole", [take], [heard]).faults())


def test_case_and_punctuation_are_not_errors():
    assert faults(TEXT.upper().replace(",", "")) == ""


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (faults(TEXT.replace("One, ", "")), "whole: first words are lost or distorted"),
        (faults(TEXT.replace(" twelve", "")), "whole: last words are lost or distorted"),
        (faults(TEXT.replace("four five", "")), "whole: word error rate is over 10%"),
        (faults(TEXT, is_truncated=True), "whole: 1 ran away and were truncated"),
        (faults(TEXT, elapsed_s=1.7), "whole: RTF is over 0.8, too slow to speak in real time"),
    ],
)
def test_each_fault_is_named(found, expected):
    assert found == expected


def test_leading_silence():
    assert leading_silence_s(np.array([0, 0.001, -0.5, 0], np.float32), 10) == 0.2
