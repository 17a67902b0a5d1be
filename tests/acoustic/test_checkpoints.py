"""Taking a model from its makers' package, and reading torch's files without torch."""

import hashlib
import io
import os
import pickle
import socket
import tarfile
import zipfile
from fractions import Fraction

import numpy as np
import pytest

from dubjudge.core.errors import ModelError
from dubjudge.models import japanese
from dubjudge.models.checkpoints import PinnedPackage, read_torch_weights
from dubjudge.models.store import FetchedModel

METADATA = "Metadata-Version: 2.1\nName: some-model\nVersion: 1.0\nRequires-Dist: not-wanted\n"
# A build backend of its own spares the source archive a download of setuptools.
BACKEND = f"""
from pathlib import Path
def prepare_metadata_for_build_wheel(folder, config_settings=None):
    Path(folder, "some_model-1.0.dist-info").mkdir()
    Path(folder, "some_model-1.0.dist-info", "METADATA").write_text({METADATA!r})
    return "some_model-1.0.dist-info"
"""
DATA = {"some_model/data/weights.bin": "weights", "some_model/other.bin": "other"}


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A folder that is the only place where pip looks."""
    folder = tmp_path / "index"
    folder.mkdir()
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", folder.as_uri())
    monkeypatch.setenv("DUBJUDGE_CACHE", str(tmp_path / "a cache"))
    return folder


def write_wheel(index):
    path = index / "some_model-1.0-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr("some_model-1.0.dist-info/METADATA", METADATA)
        wheel.writestr("some_model-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\n")
        for name, text in DATA.items():
            wheel.writestr(name, text)
    return path


def write_source_archive(index):
    build = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    path = index / "some_model-1.0.tar.gz"
    with tarfile.open(path, "w:gz") as archive:
        for name, text in {"pyproject.toml": build, "backend.py": BACKEND, **DATA}.items():
            member = tarfile.TarInfo(f"some_model-1.0/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return path


def model_from(sha256, *, has_wheel=True):
    def build(scratch, folder):
        package = PinnedPackage("some-model", "1.0", sha256, has_wheel)
        package.extract("data/*", scratch).rename(folder)

    return FetchedModel("role", "Some model", "MIT", 1, "some-model", build)


@pytest.mark.parametrize("write", [write_wheel, write_source_archive])
def test_only_the_wanted_files_of_a_package_are_kept(index, write):
    sha256 = hashlib.sha256(write(index).read_bytes()).hexdigest()
    model = model_from(sha256, has_wheel=write is write_wheel)
    model.fetch()
    assert {path.name: path.read_text() for path in model.folder.iterdir()} == {
        "weights.bin": "weights",
        "dubjudge-sizes.json": '{"weights.bin": 7}',
    }


@pytest.mark.parametrize("write", [write_wheel, write_source_archive])
def test_a_package_with_another_hash_is_refused(index, write):
    write(index)
    model = model_from("0" * 64, has_wheel=write is write_wheel)
    with pytest.raises(ModelError, match=r"Some model.*not the published one"):
        model.fetch()
    assert not model.is_ready()


def test_a_package_that_the_index_lacks_gives_one_line(index):
    with pytest.raises(ModelError, match=r"some-model==1\.0.*doctor --fetch") as refusal:
        model_from("0" * 64).fetch()
    assert "\n" not in str(refusal.value)


def test_with_no_network_the_dictionary_gives_the_cause_and_the_remedy(index, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # and never listens
        monkeypatch.delenv("PIP_NO_INDEX")
        monkeypatch.delenv("PIP_EXTRA_INDEX_URL", raising=False)
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        with pytest.raises(ModelError, match=r"unidic-lite.*cannot be reached.*doctor --fetch"):
            japanese.MODEL.fetch()
    assert not japanese.MODEL.is_ready()


@pytest.fixture(params=[True, False], ids=["zipped", "concatenated"])
def save(request, tmp_path):
    import torch

    def write(saved):
        torch.save(saved, tmp_path / "saved.pt", _use_new_zipfile_serialization=request.param)
        return tmp_path / "saved.pt"

    return write


def test_weights_are_read_as_torch_reads_them(save):
    import torch

    table = torch.randn(4, 6)
    state = torch.nn.BatchNorm1d(3).state_dict()
    state |= {"table": table, "transposed": table.T, "part": table[1:, 2::2]}

    weights = read_torch_weights(save({"step": 7, "model": state}), "model")

    assert list(weights) == list(state)
    for name, tensor in state.items():
        np.testing.assert_array_equal(weights[name], tensor.numpy(), strict=True)


def test_a_checkpoint_that_holds_other_objects_is_refused(save):
    with pytest.raises(pickle.UnpicklingError, match=r"fractions\.Fraction"):
        read_torch_weights(save({"model": {}, "rate": Fraction(1, 2)}), "model")
