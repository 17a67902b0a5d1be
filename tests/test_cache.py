"""The evidence cache's size limit, and its use by real processes at once."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from dubjudge.core.errors import InputError
from dubjudge.evidence.cache import EvidenceCache

WRITER = """
import sys
from dubjudge.evidence.cache import EvidenceCache, code_digest

name, count, size = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
cache = EvidenceCache()
print(code_digest(), flush=True)
input()
for number in range(count):
    for owner in (name, "both"):
        value = f"{owner} {number}".ljust(size)
        assert cache.through((owner, number), str, lambda: value) == value
    print(number, flush=True)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DUBJUDGE_CACHE", str(tmp_path))
    monkeypatch.delenv("DUBJUDGE_CACHE_LIMIT_MB", raising=False)
    return tmp_path / "evidence"


def start_together(names, count, size):
    """So that even the cache's creation is a race."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, name, str(count), str(size)], **pipes)
        for name in names
    ]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        print(file=writer.stdin, flush=True)
    return writers


def finish(writer):
    writer.communicate()
    return writer.returncode


def stored(owner, numbers):
    """Those of the numbers whose values are there, and right."""
    cache = EvidenceCache()

    def is_there(number):
        def absent():
            raise KeyError

        try:
            assert cache.through((owner, number), str, absent).rstrip() == f"{owner} {number}"
        except KeyError:
            return False
        return True

    return [number for number in numbers if is_there(number)]


def write(owner, count, size):
    cache = EvidenceCache()
    for number in range(count):
        cache.through((owner, number), str, f"{owner} {number}".ljust(size).__str__)


def megabytes(folder):
    """Once SQLite's log, of some 4 MB at most, has been folded in."""
    with closing(sqlite3.connect(folder / "cache.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "cache.db-shm")
    return sum(path.stat().st_size for path in files) / 1e6


def test_two_writers_lose_nothing_of_each_other():
    assert [finish(writer) for writer in start_together("ab", 300, 3000)] == [0, 0]

    for owner in ("a", "b", "both"):
        assert stored(owner, range(300)) == list(range(300))


def test_a_writer_that_is_killed_harms_neither_the_other_nor_the_cache(folder):
    [doomed] = start_together("a", 10**6, 40_000)
    [other] = start_together("b", 100, 40_000)
    while int(doomed.stdout.readline()) < 20:
        pass
    doomed.kill()

    assert (finish(doomed), finish(other)) == (-signal.SIGKILL, 0)
    assert stored("a", range(20)) == list(range(20))
    assert stored("b", range(100)) == list(range(100))
    assert megabytes(folder) > 8
    # A value in a file of its own could be left behind, and never counted or evicted.
    assert {path.name.split("-")[0] for path in folder.iterdir()} == {"cache.db"}


@pytest.mark.parametrize("size", [2000, 40_000])
def test_two_writers_keep_to_the_limit_by_dropping_the_oldest(folder, monkeypatch, size):
    monkeypatch.setenv("DUBJUDGE_CACHE_LIMIT_MB", "1")
    count = 1_500_000 // size

    assert [finish(writer) for writer in start_together("ab", count, size)] == [0, 0]

    assert 0.3 < megabytes(folder) <= 1
    assert stored("a", [0]) == stored("b", [0]) == []
    assert stored("a", [count - 1]) or stored("b", [count - 1])


def test_large_values_push_out_as_many_small_ones_as_it_takes(folder, monkeypatch):
    monkeypatch.setenv("DUBJUDGE_CACHE_LIMIT_MB", "1")
    write("small", 2500, 200)
    write("large", 20, 40_000)

    assert megabytes(folder) <= 1
    assert stored("large", range(20)) == list(range(20))


def test_a_lowered_limit_holds_from_the_next_write(folder, monkeypatch):
    write("old", 300, 10_000)
    assert megabytes(folder) > 3

    monkeypatch.setenv("DUBJUDGE_CACHE_LIMIT_MB", "1")
    write("new", 1, 100)

    assert megabytes(folder) <= 1
    assert stored("new", [0]) == [0]


@pytest.mark.parametrize("limit", ["2GB", "0", "-5", "1.5", "9" * 30])
def test_a_limit_that_is_no_number_of_megabytes_is_refused(monkeypatch, limit):
    monkeypatch.setenv("DUBJUDGE_CACHE_LIMIT_MB", limit)

    with pytest.raises(InputError, match="DUBJUDGE_CACHE_LIMIT_MB must be a whole number"):
        EvidenceCache()
