import json

import openpyxl
import pytest

from dubjudge.core.errors import InputError
from dubjudge.core.verdict import RowError
from dubjudge.formats.labelled import LabelledSpan, read_labelled

PATHS = {"reference": "r.wav", "a": "a.wav", "b": "b.wav"}
CLICK = {"candidate": "B", "kind": "click", "start_s": 1, "end_s": 1.5}


@pytest.fixture
def read(tmp_path):
    def write_and_read(*rows):
        path = tmp_path / "set.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return read_labelled(path)

    return write_and_read


@pytest.mark.parametrize(
    ("written", "label", "votes"),
    [
        (" a ", "A", None),
        ("TIE", "tie", None),
        (["B", "b", "tie", None], "B", (0, 1, 2)),
        ("B; b; tie", "B", (0, 1, 2)),
        ({"first": "A", "second": "a", "third": "B", "absent": None}, "A", (2, 0, 1)),
        ({"A": 1, "Tie": 3, "b": 0}, "tie", (1, 3, 0)),
        ({"A": 2, "tie": 1, "B": 1}, None, (2, 1, 1)),
        (None, None, None),
    ],
)
def test_a_label_is_a_winner_or_a_strict_majority(read, written, label, votes):
    (row,) = read(PATHS | {"labels": {"Timing": written, "overall": "B"}})
    assert row.labels == {"overall": "B"} | ({"timing": label} if label else {})
    assert row.votes.get("timing") == (votes and dict(zip(("A", "tie", "B"), votes, strict=True)))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"labels": {"timing": "C"}}, "'timing' must be A, B or tie, not 'C'"),
        ({"labels": {"timming": "A"}}, "'timming' is not one of"),
        ({"label_timming": "A"}, "'label_timming' is not one of"),
        ({"labels": {"timing": {"A": -1}}}, "not '-1'"),
        ({"labels": {"timing": {"A": 0.5}}}, "not '0.5'"),
        ({"labels": {"timing": [["A"]]}}, "single value"),
        ({"labels": "A"}, "must be an object"),
        ({"labels": {"timing": "A"}, "label_timing": "B"}, "disagree"),
        ({"labels": {"timing": "A"}, "b": None}, "no path in 'b'"),
        ({"spans": [CLICK | {"end_s": 0.5}]}, "not '1' to '0.5'"),
        ({"spans": [CLICK | {"candidate": None}]}, "must be a or b"),
        ({"spans": CLICK}, "list of objects"),
    ],
)
def test_a_bad_label_spoils_only_its_row(read, changes, cause):
    good, bad = read(PATHS | {"labels": {"overall": "A"}}, PATHS | changes)
    assert good.labels == {"overall": "A"}
    assert isinstance(bad, RowError)
    assert "set.jsonl, line 2: " in bad.error
    assert cause in bad.error


@pytest.mark.parametrize("column", ["labels.speaker", "label_speaker", "Speaker", "Label Speaker"])
def test_labels_in_columns(tmp_path, column):
    cells = [
        [*PATHS, column, "label_source", "label_notes", "spans"],
        [*PATHS.values(), "b", "panel", "close", json.dumps([CLICK])],
        [*PATHS.values(), "", "", "", ""],
    ]
    (tmp_path / "set.tsv").write_text("\n".join("\t".join(row) for row in cells))
    book = openpyxl.Workbook()
    for row in cells:
        book.active.append(row)
    book.save(tmp_path / "set.xlsx")
    for name in ("set.tsv", "set.xlsx"):
        first, blank = read_labelled(tmp_path / name)
        assert (first.labels, first.label_source) == ({"speaker": "B"}, "panel")
        assert first.spans == (LabelledSpan("b", "click", 1.0, 1.5),)
        assert (blank.labels, blank.spans) == ({}, None)


def test_a_column_of_actors_is_no_label(read):
    assert read(PATHS | {"speaker": "low voice", "overall": "A"})[0].labels == {"overall": "A"}
    assert read(PATHS | {"speaker": "B", "labels": {"timing": "A"}})[0].labels == {"timing": "A"}
    with pytest.raises(InputError, match="no row has a label"):
        read(PATHS | {"speaker": "low voice"})


def test_rows_are_grouped_by_source_line(read, tmp_path):
    row = PATHS | {"fault": "none"}
    rows = read(row | {"group_id": 7, "source_text": "Hi"}, row | {"source_text": "Hi"}, row)
    assert [each.group for each in rows] == ["7", "Hi", str(tmp_path / "r.wav")]


def test_speechcritic(read, tmp_path):
    audios = {"audios": {"reference": "r.wav", "candidate_a": "a.wav", "candidate_b": "b.wav"}}
    dims = {"D1": "a", "D2": "b", "D3": "tie", "D4": "a", "D5": "b"}
    texts = {"source": "Hi", "target": "Hola"}
    training, panel = read(
        audios | {"pair_id": "p", "transcripts": texts, "labels": {"overall": "b", "dims": dims}},
        audios | {"human_votes": {"D3": {"A": 3, "tie": 1, "B": 0}}, "human_labels": {"D5": "B"}},
    )
    assert (training.row.id, training.row.b) == ("p", tmp_path / "b.wav")
    assert (training.row.source_text, training.row.target_text) == ("Hi", "Hola")
    assert training.labels == {
        **{"speaker": "A", "emotion": "B", "timing": "tie"},
        **{"pronunciation": "A", "artifacts": "B", "overall": "B"},
    }
    assert panel.labels == {"timing": "A", "artifacts": "B"}
    assert panel.votes == {"timing": {"A": 3, "tie": 1, "B": 0}}
