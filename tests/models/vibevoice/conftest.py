import shutil

import pytest
from huggingface_hub import constants

from serve_app.models.base import EngineOptions
from serve_app.models.vibevoice import family, sources
from tests.support.families.vibevoice import checkpoint


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """A test's own, and no network."""
    monkeypatch.setattr(constants, "HF_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return sources.cache_folder()


@pytest.fixture(scope="session")
def vibevoice(tmp_path_factory):
    """Slow to end, so that the makers' code, which may end with text unread, reads it all."""
    return checkpoint(tmp_path_factory.mktemp("vibevoice"), stop_bias=-1.625)


@pytest.fixture
def folder(vibevoice, tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(vibevoice, tmp_path / "model")


@pytest.fixture(scope="session")
def lm(vibevoice):
    return family.load_lm(vibevoice, EngineOptions(max_streams=4))


@pytest.fixture(scope="session")
def decoder(vibevoice):
    return family.load_decoder(vibevoice, EngineOptions(max_streams=4))
