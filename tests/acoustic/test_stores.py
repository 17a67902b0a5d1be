"""The evidence cache and the model store."""

import json
import os
import subprocess
import sys

import platformdirs
import pytest

import dubjudge
from dubjudge.core.errors import ModelError
from dubjudge.evidence.cache import EvidenceCache
from dubjudge.models.store import FetchedModel, cache_folder


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DUBJUDGE_CACHE", str(tmp_path))
    return tmp_path


def test_a_cached_verdict_equals_a_fresh_one_and_runs_no_model(train, monkeypatch):
    fresh = train.compare(train.a, train.b, judge=dubjudge.AcousticJudge(cache=False))
    train.compare(train.a, train.b, judge=dubjudge.AcousticJudge())
    monkeypatch.setattr("onnxruntime.InferenceSession.run", None)
    assert train.compare(train.a, train.b, judge=dubjudge.AcousticJudge()) == fresh


def test_a_step_is_stored_under_its_whole_key(empty_cache):
    EvidenceCache().through(("clip", "es"), float, lambda: 1.0)
    assert EvidenceCache().through(("clip", "es"), float, lambda: 2.0) == 1.0
    assert EvidenceCache().through(("clip", "fr"), float, lambda: 3.0) == 3.0
    assert EvidenceCache(enabled=False).through(("clip", "es"), float, lambda: 4.0) == 4.0


def test_a_failed_fetch_names_the_model_and_leaves_no_half_of_it(empty_cache):
    def break_off(scratch, folder):
        folder.mkdir()
        raise OSError("connection reset\nby peer")

    model = FetchedModel("role", "some/model", "MIT", 1, "some-model", break_off)
    with pytest.raises(ModelError, match=r"some/model.*connection reset.*doctor --fetch"):
        model.fetch()
    assert not model.is_ready()


def test_a_model_is_fetched_once(empty_cache):
    built = []
    model = FetchedModel("role", "m", "MIT", 1, "m", lambda _, folder: built.append(folder.mkdir()))
    model.fetch()
    model.fetch()
    assert len(built) == 1


def test_a_verdict_is_the_same_on_any_number_of_threads(example_clips):
    clips = [example_clips / f"keys.{name}.flac" for name in ("en", "a.es", "b.es")]
    command = [sys.executable, "-m", "dubjudge", "compare", *clips, "--no-cache", "--json"]

    def verdict(threads):
        limits = {"OMP_NUM_THREADS": threads, "OPENBLAS_NUM_THREADS": threads}
        return json.loads(subprocess.check_output(command, env=os.environ | limits))

    assert verdict("1") == verdict("2") == verdict("3")


def test_the_tests_do_not_read_the_users_evidence():
    assert cache_folder() != platformdirs.user_cache_path("dubjudge")
    assert (cache_folder() / "models").is_symlink()
