"""The stored form of training rows."""

import json
import re
import shutil

import pytest
from outlines_core.json_schema import build_regex_from_schema

from dubjudge.core.errors import InputError
from dubjudge.formats.labelled import read_labelled
from dubjudge.judges.omni.grammar import CompareAnswer, grammar_of
from dubjudge.training.rows import mirrored, read_rows, write_rows
from tests.omni.answers import compared, span

CANDIDATE = {"status": "pass", "transcript": "Hola.", "findings": []}
CANDIDATE["scores"] = dict.fromkeys(json.loads(compared("A"))["dimensions"], 0.5)
ANSWER = compared("B", [span("click", "1.6", "1.6", candidate="A")], "[A] clicks.", content="tie")
ROW = {
    "training_version": 1,
    "id": "keys",
    "split": "train",
    "group": "keys",
    "reference": "keys.en.flac",
    "a": "keys.a.es.flac",
    "b": "keys.b.es.flac",
    "source_text": "You promised.",
    "target_text": ["Prometiste.", "Lo juraste, señor."],
    "profile": "dub",
    "labels": {"overall": {"A": 1, "tie": 0, "B": 2}, "content": "tie"},
    "spans": [{"candidate": "a", "kind": "click", "start_s": 1.6, "end_s": 1.602}],
    "label_source": "listeners",
    "teacher": "judge:acoustic",
    "answer": json.loads(ANSWER),
    "hints": {
        "probabilities": {"timing": {"A": 0.1, "tie": 0.2, "B": 0.7}, "content": None},
        "a": CANDIDATE,
        "b": CANDIDATE | {"status": "review"},
    },
    "speaker": "A",
}
OTHER_LINE = {"id": "train", "group": "train", "reference": "train.en.flac", "source_text": "Run!"}


@pytest.fixture
def stored(tmp_path, example_clips):
    folder = shutil.copytree(example_clips, tmp_path / "clips")

    def store(*rows):
        path = folder / "rows.jsonl"
        path.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
        return path

    return store


def test_a_row_is_written_as_it_was_read_and_bench_reads_it(stored):
    path = stored(ROW)
    [row] = read_rows(path)
    write_rows(path, [row])
    assert json.loads(path.read_text(encoding="utf-8")) == ROW
    [labelled] = read_labelled(path)
    assert labelled.labels == row.labels == {"overall": "B", "content": "tie"}
    assert (labelled.spans, labelled.label_source) == (row.spans, "listeners")


def test_paths_follow_the_file_to_another_folder(stored, tmp_path):
    (tmp_path / "clips" / "own").write_text('extends = "dub"')
    write_rows(tmp_path / "moved.jsonl", read_rows(stored(ROW | {"profile": "own"})))
    written = json.loads((tmp_path / "moved.jsonl").read_text(encoding="utf-8"))
    assert (written["a"], written["profile"]) == ("clips/keys.a.es.flac", "clips/own")
    assert read_rows(tmp_path / "moved.jsonl")[0].profile == str(tmp_path / "clips" / "own")


def test_the_grammar_admits_the_text_of_an_answer_and_of_its_mirror_image(stored):
    [row] = read_rows(stored(ROW))
    grammar = re.compile(build_regex_from_schema(grammar_of(CompareAnswer)))
    assert grammar.fullmatch(row.answer.model_dump_json())
    assert grammar.fullmatch(mirrored(row).answer.model_dump_json())


def test_a_mirrored_row_says_the_same_of_each_recording(stored):
    path = stored(ROW)
    [row] = read_rows(path)
    write_rows(path, [mirrored(row)])
    [mirror] = read_rows(path)
    assert (mirror.row.a, mirror.row.target_text[0]) == (row.row.b, "Lo juraste, señor.")
    assert mirror.votes == {"overall": {"A": 2, "tie": 0, "B": 1}}
    artifacts = mirror.answer.dimensions.artifacts
    assert (artifacts.b, artifacts.winner, artifacts.spans[0].candidate) == (
        "[B] clicks.",
        "A",
        "B",
    )
    assert (mirror.spans[0].candidate, mirror.hints.a.status) == ("b", "review")
    write_rows(path, [mirrored(mirror)])
    assert read_rows(path) == (row,)


def with_artifacts(**changes):
    answer = json.loads(ANSWER)
    answer["dimensions"]["artifacts"] |= changes
    return {"answer": answer}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"training_version": None}, "make rows with `dubjudge label`"),
        ({"training_version": 2}, "this release reads the number 1"),
        ({"split": "holdout"}, "'split' is not valid"),
        ({"label_source": None}, "'label_source' is not valid"),
        ({"label_source": "model", "teacher": None}, "'teacher' does not say which"),
        ({"labels": {"overall": "A"}}, "for overall, the answer says B and the label A"),
        ({"labels": {"overall": "maybe"}}, "must be A, B or tie"),
        ({"labels": {}}, "no 'labels'"),
        ({"b": "gone.flac"}, "gone.flac: no such file"),
        ({"profile": "gone.toml"}, "gone.toml"),
        ({"hints": {"a": CANDIDATE}}, "'hints.probabilities' is not valid"),
        (with_artifacts(spans=[span("click", "soon", "1.7", candidate="A")]), "spans.0.start_s'"),
        (with_artifacts(spans=[span("flat", "1.6", "1.7", candidate="A")]), "spans.0.kind'"),
        (with_artifacts(winner="tie"), "'answer.dimensions.artifacts"),
    ],
)
def test_a_bad_row_is_refused_by_name(stored, change, cause):
    with pytest.raises(InputError, match=r"rows\.jsonl, (line 2|row 'keys')") as refusal:
        read_rows(stored(ROW | OTHER_LINE, ROW | change))
    assert cause in str(refusal.value)


def test_all_rows_are_checked_before_any_is_refused(stored):
    rows = (ROW | {"id": number, "split": "x"} for number in range(10))
    with pytest.raises(InputError, match=r"And 7 more\.$"):
        read_rows(stored(*rows))


@pytest.mark.parametrize(
    ("shared", "name"),
    [
        ({"reference": "copy.flac"}, "reference audio"),
        ({"source_text": " you PROMISED!"}, "source text"),
        ({"group": "keys"}, "group"),
    ],
)
def test_a_source_line_may_not_cross_a_split(stored, tmp_path, shared, name):
    shutil.copy(tmp_path / "clips" / "keys.en.flac", tmp_path / "clips" / "copy.flac")
    assert len(read_rows(stored(ROW, ROW | OTHER_LINE | {"split": "test"}))) == 2
    assert len(read_rows(stored(ROW, ROW | OTHER_LINE | shared))) == 2
    with pytest.raises(InputError, match=rf"'keys' \(train\) and 'train' \(test\).* same {name}"):
        read_rows(stored(ROW, ROW | OTHER_LINE | {"split": "test"} | shared))


def test_a_failed_write_leaves_the_earlier_file(stored):
    path = stored(ROW)
    before, files = path.read_bytes(), set(path.parent.iterdir())

    def rows():
        yield from read_rows(path)
        raise OSError(28, "No space left on device")

    with pytest.raises(InputError, match="No space left"):
        write_rows(path, rows())
    assert (path.read_bytes(), set(path.parent.iterdir())) == (before, files)
