"""Models and cached evidence that were damaged on disk, and conversions that were killed."""

import gzip
import json
import logging
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
import safetensors.numpy

from dubjudge.api.doctor import inspect_installation
from dubjudge.cli.main import run
from dubjudge.core.errors import ModelError
from dubjudge.evidence.cache import EvidenceCache
from dubjudge.models import catalogue
from dubjudge.models.store import FetchedModel

FILES = ("network.onnx", "config.json", "model.safetensors", "words.msgpack.gz")
CONVERTER = """
import sys
from dubjudge.models.store import FetchedModel

def build(scratch, folder):
    (scratch / "download").write_text("weights")
    print(scratch, flush=True)
    input()
    folder.mkdir()
    (scratch / "download").rename(folder / "weights")

FetchedModel("role", "m", "MIT", 1, sys.argv[1], build).fetch()
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DUBJUDGE_CACHE", str(tmp_path))
    return tmp_path


def write_model(folder):
    folder.mkdir(parents=True)
    weights = np.arange(1000, dtype=np.float32)
    graph = onnx.helper.make_graph([], "g", [], [], [onnx.numpy_helper.from_array(weights, "w")])
    onnx.save(onnx.helper.make_model(graph), folder / "network.onnx")
    (folder / "config.json").write_text(json.dumps({"layers": 12}))
    safetensors.numpy.save_file({"w": weights}, folder / "model.safetensors")
    (folder / "words.msgpack.gz").write_bytes(gzip.compress(weights.tobytes()))


def cut_short(path, share=0.5):
    os.truncate(path, int(path.stat().st_size * share))


@pytest.fixture
def builds():
    return []


@pytest.fixture
def model(builds, monkeypatch):
    """The only one that `doctor` knows."""
    model = FetchedModel("role", "m", "MIT", 1, "m-1.0", lambda _, f: builds.append(write_model(f)))
    monkeypatch.setattr(catalogue, "models_to_keep", lambda *_: (model,))
    return model


@pytest.mark.parametrize("is_from_release_1", [False, True])
@pytest.mark.parametrize("share", [0, 0.5])
@pytest.mark.parametrize("name", FILES)
def test_doctor_finds_and_mends_a_file_cut_short(model, capsys, name, share, is_from_release_1):
    write_model(model.folder) if is_from_release_1 else model.fetch()
    whole = (model.folder / name).read_bytes()
    cut_short(model.folder / name, share)

    assert not inspect_installation(device="cpu").ready
    assert run(["doctor", "--device", "cpu"]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert "damaged m" in said and name in said and "doctor --fetch" in said

    assert inspect_installation(device="cpu", fetch=True).ready
    assert (model.folder / name).read_bytes() == whole


def test_a_model_from_release_1_is_used_as_it_is(model, builds):
    write_model(model.folder)
    (model.folder / "._network.onnx").write_text("what macOS leaves on a share")
    before = sorted(model.folder.parent.rglob("*"))
    assert inspect_installation(device="cpu", fetch=True).ready
    assert model.load(lambda folder: folder) == model.folder
    assert (builds, sorted(model.folder.parent.rglob("*"))) == ([], before)


@pytest.mark.parametrize("damage", [cut_short, os.unlink])
def test_a_damaged_model_is_fetched_again_on_use(model, builds, capsys, damage):
    model.fetch()
    damage(model.folder / "config.json")
    assert model.load(lambda folder: json.loads((folder / "config.json").read_text()))
    assert len(builds) == 2
    assert "config.json" in capsys.readouterr().err


def test_a_damaged_model_from_release_1_names_the_remedy(model):
    write_model(model.folder)
    cut_short(model.folder / "network.onnx")
    with pytest.raises(ModelError, match="doctor --fetch"):
        model.load(lambda folder: onnx.load(folder / "network.onnx"))


def start_converting(name):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = subprocess.Popen([sys.executable, "-c", CONVERTER, name], **pipes)
    return process, process.stdout.readline().strip()


def test_a_killed_conversion_is_cleared_away_and_a_living_one_is_not(model, cache):
    (living, in_use), (killed, left) = start_converting("a-1.0"), start_converting("b-1.0")
    with living, killed:
        killed.kill()
        killed.wait()
        (of_release_1 := cache / "models" / "tmpa1b2_c3d").mkdir()
        model.fetch()
        assert [*map(os.path.exists, (left, in_use, of_release_1))] == [False, True, True]
        living.communicate("\n")
    assert living.returncode == 0

    inspect_installation(device="cpu", fetch=True)
    assert {path.name for path in cache.glob("models/*/")} == {"a-1.0", "m-1.0"}


def fill(cache):
    """By another process, so that no connection stays open."""
    code = (
        "from dubjudge.evidence.cache import EvidenceCache as C; c = C()\n"
        "for n in range(200): c.through((n,), str, lambda: 'x' * 2000)\n"
        "c._store.close()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    return cache / "evidence" / "cache.db"


@pytest.mark.parametrize("kept", [0, 8192, 100_000])
def test_a_corrupt_cache_is_started_afresh_with_one_note(cache, caplog, kept):
    path = fill(cache)
    data = path.read_bytes()
    path.write_bytes(data[:kept].ljust(len(data), b"\xff"))

    with caplog.at_level(logging.WARNING):
        for each in (EvidenceCache(), EvidenceCache()):
            assert all(each.through((n,), str, lambda: "y") for n in range(200))
            each.through(("new",), float, lambda: 1.0)

    assert EvidenceCache().through(("new",), float, lambda: 2.0) == 1.0
    assert ["damaged" in message for message in caplog.messages] == [True]


def test_a_cache_that_cannot_be_used_says_so_once(cache, caplog):
    (cache / "evidence").write_text("a file in the way")
    assert [EvidenceCache().through((n,), int, n.__int__) for n in (1, 2)] == [1, 2]
    assert ["cannot be used" in message for message in caplog.messages] == [True]
