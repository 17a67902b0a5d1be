import pytest

from tests.omni.tiny import build_tiny_adapter


@pytest.fixture(scope="session")
def tiny_adapter(tiny, tmp_path_factory):
    return build_tiny_adapter(tiny, tmp_path_factory.mktemp("adapter"))


@pytest.fixture(scope="session")
def sets(tmp_path_factory):
    from tests.training.runs import write_sets

    return write_sets(tmp_path_factory.mktemp("sets"))
