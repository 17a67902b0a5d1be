import os
import tempfile
from pathlib import Path

import pytest

from dubjudge.models.store import cache_folder

ROOT = Path(__file__).resolve().parent.parent


def pytest_configure(config):
    """Share the user's models, but never their evidence. Workers and commands inherit this.

    `DUBJUDGE_TEST_CACHE` names a folder that keeps the tests' evidence from one run to the next.
    """
    if hasattr(config, "workerinput"):
        return
    scratch = tempfile.TemporaryDirectory(prefix="dubjudge-tests-")
    config.add_cleanup(scratch.cleanup)
    own, models = (
        Path(os.environ.get("DUBJUDGE_TEST_CACHE", scratch.name)),
        cache_folder() / "models",
    )
    for folder in (own, models):
        folder.mkdir(parents=True, exist_ok=True)
    if not (own / "models").exists():
        (own / "models").symlink_to(models.resolve(), target_is_directory=True)
    os.environ["DUBJUDGE_CACHE"] = str(own.resolve())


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
