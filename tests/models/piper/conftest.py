import pytest

from tests.support.piper import two_speaker_voice


@pytest.fixture(scope="session")
def narrow_voice(tmp_path_factory):
    """Its encoder and flow are too narrow for the kernels."""
    vocoder = ("1", (3, 7), ((1, 3, 5), (1, 3, 5)), (8, 4), 32, (16, 8))
    return two_speaker_voice(tmp_path_factory.mktemp("voice") / "duo.onnx", 16, 1, vocoder)


@pytest.fixture(scope="session")
def x_low_voice(tmp_path_factory):
    """It has the widths and the vocoder of Piper's `x_low` quality."""
    vocoder = ("2", (3, 5, 7), ((1, 2), (2, 6), (3, 12)), (8, 8, 4), 256, (16, 16, 8))
    return two_speaker_voice(tmp_path_factory.mktemp("voice") / "duo.onnx", 96, 2, vocoder)
