import pytest

from tests.support.families.chatterbox import checkpoint


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    """Tests only read it."""
    return checkpoint(tmp_path_factory.mktemp("chatterbox"))
