"""Opening, saving work, publishing and reading."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from dubjudge.audio.clip import Clip
from dubjudge.core.errors import DubjudgeError, InputError
from dubjudge.store import database
from dubjudge.store.run import Comparison, DubResult, Run
from tests import results
from tests.store.builders import audit, clip, decision, finding, line, playback, publish


def execute(run_folder, statement):
    with closing(sqlite3.connect(run_folder / "run.sqlite", isolation_level=None)) as sql:
        return sql.execute(statement).fetchall()


def test_what_is_published_is_read_back(tmp_path):
    lines = [line(1, text="=SUM(A1) '\"\x00 日本語"), line(2, [finding(start_s=20.5)])]
    audits = [audit(lines, [finding("offset", 0)], dub=name) for name in ("a.wav", "b\udcff.wav")]
    with Run.open(publish(tmp_path / "new" / "run #1?%20é", *audits)) as run:
        assert run.audits() == audits
        assert run.line(1, "2") == lines[1]
        assert run.playback(0, "2").reference.digest == clip(f"source {lines[1].text}").digest
        assert run.playback(0, "9") is None
        assert [c.line_id for c in run.comparisons()] == ["1", "2"]
        assert run.comparisons("2") == [Comparison("2", 0, 1, results.verdict(id="2"))]
        assert (run.setting("profile"), run.setting("other")) == ("dub", None)


def test_the_file_says_what_it_is(tmp_path):
    publish(tmp_path)
    pragmas = ("application_id", "user_version", "journal_mode")
    assert [execute(tmp_path, f"PRAGMA {p}")[0][0] for p in pragmas] == [0x4455424A, 1, "delete"]


def test_readers_see_the_last_results_while_an_audit_works(tmp_path):
    with Run.open(publish(tmp_path)) as reader, Run.begin(tmp_path) as run:
        run.save_work("key", "[1]")
        reader.decide(0, decision("2:click:1"))
        assert not reader.is_current
        assert len(reader.audits()[0].lines) == 3
        run.publish([DubResult(audit([line(1)]), {})], [], keep_work=[], settings={})
        assert reader.is_current
        assert len(reader.audits()[0].lines) == 1
        with pytest.raises(RuntimeError):
            reader.save_work("key", "[2]")


def test_publishing_drops_only_what_nothing_refers_to(tmp_path):
    kept, heard, shared, dropped = map(clip, "abcd")
    with Run.begin(tmp_path) as run:
        run.publish([DubResult(audit(), {})], [], keep_work=(), settings={"clock": {"rate": 25}})
        run.save_work("kept", "1", [kept, shared])
        run.save_work("dropped", "2", [heard, shared, dropped, dropped])
        playbacks = {"1": playback(heard, heard).model_copy(update={"reference": None})}
        run.publish([DubResult(audit(), playbacks)], [], keep_work={"kept"}, settings={"a": 1})
        assert (run.work("kept"), run.work("dropped")) == ("1", None)
        assert run.has_work("kept") and not run.has_work("dropped")
        assert run.setting("clock") == {"rate": 25}
        assert all(run.clip_flac(c.digest).startswith(b"fLaC") for c in (kept, heard, shared))
        with pytest.raises(InputError, match="no clip"):
            run.clip(dropped.digest)


def test_a_publish_that_fails_changes_nothing(tmp_path):
    with Run.begin(publish(tmp_path)) as run:
        with pytest.raises(TypeError):
            run.publish([DubResult(audit([]), {})], [], keep_work=[], settings={"bad": object()})
        with pytest.raises(ValueError, match="share an id"):
            run.publish([DubResult(audit([line(1), line(1)]), {})], [], keep_work=[], settings={})
        assert run.audits() == [audit()]


@pytest.mark.parametrize("peak", [1e-7, 0.3, 1.0, 40.0])
def test_a_clip_keeps_its_level_and_detail(tmp_path, peak):
    sound = clip(peak=peak)
    with Run.begin(tmp_path) as run:
        run.save_work("key", "{}", [sound])
        assert np.abs(run.clip(sound.digest).samples - sound.samples).max() < peak / 30_000
        assert 0.49 < run.clip_gain(sound.digest) * peak <= 1


@pytest.mark.parametrize("rate_hz", [8000, 47_952, 95_904, 192_000])
@pytest.mark.parametrize("whole", [[], [0, 0], [-32768, 32767, 1], [3, -1]])
def test_16_bit_audio_comes_back_exactly(tmp_path, whole, rate_hz):
    sound = Clip(np.array(whole, np.float32) / 32768, rate_hz)
    with Run.begin(tmp_path) as run:
        run.save_work("key", "{}", [sound])
        assert run.clip(sound.digest).digest == sound.digest


def a_file(path):
    path.write_text("notes")


def someone_elses_folder(path):
    path.mkdir()
    a_file(path / "notes.txt")


def not_sqlite(path):
    path.mkdir()
    (path / "run.sqlite").write_text("notes " * 100)


def another_programs(path):
    path.mkdir()
    execute(path, "CREATE TABLE state (a)")


def too_new(path):
    execute(publish(path), "PRAGMA user_version = 7")


def cut_short(path):
    file = publish(path) / "run.sqlite"
    file.write_bytes(file.read_bytes()[:20_000])


@pytest.mark.parametrize("opener", [Run.open, Run.begin])
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (a_file, "is a file"),
        (someone_elses_folder, "not a run"),
        (not_sqlite, "not a run"),
        (another_programs, "another program"),
        (too_new, "format version 7"),
        (cut_short, "damaged"),
    ],
)
def test_what_is_not_a_usable_run_is_refused_and_left_alone(tmp_path, opener, make, cause):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    make(tmp_path / "episode")
    before = contents()
    with pytest.raises(InputError, match=f"episode: .*{cause}"):
        opener(tmp_path / "episode")
    assert contents() == before


def test_a_missing_or_unfinished_run_cannot_be_opened(tmp_path):
    with pytest.raises(InputError, match="no such run"):
        Run.open(tmp_path / "run")
    assert not list(tmp_path.iterdir())
    Run.begin(tmp_path).close()
    with pytest.raises(InputError, match="has not finished"):
        Run.open(tmp_path)


@pytest.mark.parametrize("left", [["audit.lock"], ["audit.lock", "run.sqlite"], [".DS_Store"]])
def test_a_creation_that_was_cut_short_resumes(tmp_path, left):
    for name in left:
        (tmp_path / name).touch()
    with Run.open(publish(tmp_path)) as run:
        assert run.audits() == [audit()]


@pytest.mark.parametrize("damage", ["'{\"id\":'", "'{}'", "CAST(x'ff' AS TEXT)", "x'ff'"])
def test_a_damaged_row_is_called_damage(tmp_path, damage):
    execute(publish(tmp_path), f"UPDATE lines SET json = {damage}")
    with Run.open(tmp_path) as run, pytest.raises(DubjudgeError, match="damaged"):
        run.audits()


def test_a_later_release_migrates_the_run(tmp_path, monkeypatch):
    publish(tmp_path)
    monkeypatch.setattr(
        database, "_MIGRATIONS", (*database._MIGRATIONS, ("CREATE TABLE later (a)",))
    )
    later_version = database.FORMAT_VERSION + 1
    monkeypatch.setattr(database, "FORMAT_VERSION", later_version)
    with Run.open(tmp_path) as run:
        assert run.audits() == [audit()]
    assert execute(tmp_path, "SELECT * FROM later") == []
    assert execute(tmp_path, "PRAGMA user_version") == [(later_version,)]


def test_a_seasons_folder_names_one_of_its_runs(tmp_path):
    publish(tmp_path / "ep01")
    with pytest.raises(InputError, match=r"holds runs; name one, such as .*ep01"):
        Run.open(tmp_path)
