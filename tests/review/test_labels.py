import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from dubjudge.audio.decode import load_clip
from dubjudge.cli.main import run as command
from dubjudge.exports.votes import wav_bytes
from dubjudge.formats.labelled import read_labelled
from dubjudge.review.blind import tallies
from dubjudge.store.run import Run
from tests.review.test_batch_run import ROWS, judged, opened, write_audio, write_batch
from tests.review.test_blind import publish
from tests.store import builders
from tests.test_cli import assert_one_line

VOTES = ("--format", "votes", "--out", "labels.jsonl")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_votes_are_read_back_as_labels_with_their_audio(capsys):
    with Run.open(publish(Path("run"))) as run:
        for listener, side in (("one", "A"), ("two", "A"), ("three", "B")):
            run.vote("1", 0, 1, listener, {"overall": side, "timing": "tie"}, sampled="random")
        run.vote("2", 1, 0, "one", {"overall": "A"}, sampled="random")
        run.vote("3", 0, 1, "one", {"overall": "tie"}, sampled="random")
        run.vote("4", 0, 1, "one", {"overall": "B"}, sampled="unsure")
        heard = run.clip(run.playback(1, "1").dub.digest)
    assert command(["export", "run", *VOTES]) == 0
    said = capsys.readouterr().err
    assert "in 1 of 2 pairs: 50% (95% interval 9% to 91%). Tied or split pairs left out: 1." in said

    rows = read_labelled("labels.jsonl")
    assert [each.labels["overall"] for each in rows] == ["A", "B", "tie", "B"]
    assert [each.row.extra["sampled"] for each in rows] == ["random"] * 3 + ["unsure"]
    first = rows[0]
    assert first.votes["overall"] == {"A": 2, "tie": 0, "B": 1}
    assert (first.label_source, first.group) == ("listeners", "This is sentence 1.")
    assert (first.row.synced, first.row.target_text) == (True, "Esta es la frase 1.")
    assert load_clip(first.row.b).digest == heard.digest


def test_a_batch_row_keeps_its_own_settings_and_exact_audio(capsys):
    for name in ("r.wav", "a.wav", "b.wav"):
        write_audio(name)
    own = {"source_language": "en", "target_language": "es-MX", "group": "scene 4"}
    write_batch([ROWS[0] | own], [judged("pair")])
    with opened() as run:
        run.vote("pair", 0, 1, "one", {"timing": "A"}, sampled="random")
    assert command(["export", "out.jsonl", *VOTES]) == 0
    assert "Agreement is not measured" in capsys.readouterr().err
    row = json.loads(Path("labels.jsonl").read_text("utf-8"))
    assert row == row | own | {"id": "pair", "synced": False, "target_text": ["sí", "no"]}
    assert load_clip(row["a"]).digest == load_clip("a.wav").digest


def test_votes_from_the_page_that_asked_for_the_defect_are_doubted(capsys):
    with Run.open(publish(Path("run"))) as run:
        for line_id, side in (("1", "A"), ("2", "tie")):
            run.vote(line_id, 0, 1, "one", {"artifacts": side, "overall": "B"}, sampled="random")
        with closing(sqlite3.connect("run/run.sqlite")) as sql, sql:  # as release 1 saved them
            sql.execute("UPDATE reviews SET json = json_remove(json, '$.asked_which_is_better')")
        run.vote("3", 0, 1, "one", {"artifacts": "A"}, sampled="random")
        doubted = [["inverted" in t.summary for t in tallies(run, name)] for name in "123"]
    assert doubted == [[True, False], [False, False], [False]]
    assert command(["export", "run", *VOTES]) == 0
    assert "votes on artifacts may be inverted: 1." in capsys.readouterr().err
    marks = [each.row.extra.get("may_be_inverted") for each in read_labelled("labels.jsonl")]
    assert marks == [["artifacts"], None, None]


def test_pairs_of_three_dubs_get_their_own_ids():
    with Run.open(publish(Path("run"), 1, "abc")) as run:
        for other in (1, 2):
            run.vote("1", 0, other, "one", {"overall": "A"}, sampled="unsure")
    assert command(["export", "run", *VOTES]) == 0
    assert [each.row.id for each in read_labelled("labels.jsonl")] == ["1:1-2", "1:1-3"]


@pytest.mark.parametrize("peak", [1e-4, 3.0])
def test_a_very_quiet_or_loud_clip_is_neither_rounded_nor_clipped(peak):
    clip = builders.clip(peak=peak)
    assert np.array_equal(load_clip(wav_bytes(clip)).samples, clip.samples)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(VOTES, "nobody has voted"), (VOTES[:2], "give --out"), ((*VOTES, "--dub", "1"), "--dub")],
)
def test_a_refusal_writes_nothing(capsys, arguments, cause):
    publish(Path("run"), 1)
    assert_one_line((command(["export", "run", *arguments]), *capsys.readouterr()), cause)
    assert [path.name for path in Path().iterdir()] == ["run"]
