from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def shared_data():
    """The real recordings, which may not be redistributed and so lie beside the checkout."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the recordings in ../shared/data are not on this machine")
    return folder


@pytest.fixture(scope="session")
def example_clips():
    return ROOT / "examples" / "clips"


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A random checkpoint of the Omni architecture."""
    from tests.omni.tiny import build_tiny_checkpoint

    return build_tiny_checkpoint(tmp_path_factory.mktemp("tiny"))
