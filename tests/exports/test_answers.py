import csv
from pathlib import Path

import pytest

from dubjudge import InputError, decide, export, import_answers, open_run
from dubjudge.api.lines import show
from dubjudge.cli.main import run as command
from dubjudge.exports import answers
from dubjudge.report.causes import unmet_causes
from dubjudge.store.revisions import RunFollower
from dubjudge.store.run import Run
from tests.exports.sheets import answered, pickup_rows, saved, sent
from tests.store.builders import audit, finding, line, publish
from tests.test_cli import assert_one_line

SHEET = Path("answers.xlsx")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return publish(Path("run"))


def take(run, book, replies):
    SHEET.write_bytes(answered(book, replies))
    return import_answers(run, SHEET)


def replies_of(result):
    return {answer.finding_id: answer.words for answer in result.answers}


def test_answers_come_back_once_and_change_no_status(run, capsys):
    before = open_run(run)[0]
    SHEET.write_bytes(answered(sent(run), {"2": " creative INTENT.: 1/2", "3": ": Which words?"}))
    for remark in ("", " Imported before: 2."):
        assert command(["import", "run", str(SHEET)]) == 0
        printed = " ".join(capsys.readouterr().out.split())
        assert printed == f"Read 2 answers: 1 Creative intent, 1 with only a comment.{remark}"
    (after,) = open_run(run)
    assert replies_of(after) == {
        "2:click:1": "Creative intent: 1/2",
        "3:missing_words:1": "Which words?",
    }
    assert after.model_copy(update={"answers": ()}) == before
    follower = RunFollower(run)
    assert follower.snapshot().audits == [after]
    follower.close()

    (corrected,) = take(run, sent(run), {"2": "Best possible"})
    assert replies_of(corrected) == replies_of(after) | {"2:click:1": "Best possible"}


def test_rows_and_columns_may_be_moved_hidden_and_saved_as_csv(run):
    book = sent(run)
    answered(book, {"2": "Fixed", "3": "Best possible: Actor, abroad"})
    sheet = book["Pickups"]
    header, *rows = sheet.values
    sheet.delete_rows(1, sheet.max_row)
    for row in (("Our notes",), header, *reversed(rows), rows[0]):
        sheet.append(("ours", *reversed(row)))
    sheet.title, sheet.row_dimensions[3].hidden = "Antwoorden", True
    SHEET.write_bytes(saved(book))
    expected = {"2:click:1": "Fixed", "3:missing_words:1": "Best possible: Actor, abroad"}
    assert replies_of(import_answers(run, SHEET)[0]) == expected

    with Path("answers.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=";").writerows(sheet.values)
    assert replies_of(import_answers(publish(Path("copy")), "answers.csv")[0]) == expected


def test_each_dub_gets_its_own_answers(run):
    publish(run, audit(dub="a.wav"), audit(dub="b.wav"))
    first, second = take(run, sent(run, dub=2), {"2": "Fixed"})
    assert (replies_of(first), replies_of(second)) == ({}, {"2:click:1": "Fixed"})


@pytest.mark.parametrize("is_new_run", [False, True])
@pytest.mark.parametrize("is_sheet_late", [False, True])
def test_the_next_delivery_shows_what_was_not_fixed(run, capsys, is_new_run, is_sheet_late):
    book, claims = sent(run), {"2": "Fixed: De-clicked", "3": "Fixed"}
    if not is_sheet_late:
        assert not unmet_causes(take(run, book, claims)[0])
        # The same files under a stricter profile are no new delivery.
        publish(run, audit(findings=[finding("loudness", 0.0)]))
        assert not unmet_causes(open_run(run)[0])
    # Line 3 is mended. Line 2 has another click, which takes the first one's id.
    second = audit([line(1), line(2, [finding("click", 20.0), finding("click", 20.5)]), line(3)])
    with Run.open(run) as earlier:
        folder = Path("next") if is_new_run else run
        publish(folder, second, retaken={"3"}, previous=earlier)
    (result,) = take(folder, book, claims) if is_sheet_late else open_run(folder)

    assert [cause.finding.id for cause in unmet_causes(result)] == ["2:click:2"]
    show(result)
    assert "Said to be fixed, but still there (1) major 0:20.5 2 click" in " ".join(
        capsys.readouterr().out.split()
    )
    again = sent(folder)
    said = [row["Answered"].value for row in pickup_rows(again)]
    assert said == [None, "Said to be fixed (De-clicked), but still there."]
    assert "Line 2, 0:20.5" in [row[0] for row in again["Summary"].values]

    # The answer to this delivery holds, even if the old sheet is imported after it.
    take(folder, again, {"2": "Best possible"})
    assert not unmet_causes(take(folder, book, {"2": "Fixed: Twice"})[0])


def test_a_waived_or_added_finding_is_not_held_against_the_studio(run):
    with Run.open(run) as opened:
        fields = {"start_s": 10, "end_s": 11, "severity": "major", "reviewer": None}
        opened.add_finding(0, "1", kind="flat", message="Dull.", **fields)
    take(run, sent(run), {"1": "Fixed", "2": "Fixed"})
    publish(run, retaken={"1"})
    decide(run, "2:click:1", "waive")
    text = export(run, "pickups", "pickups.txt")[0].read_text()
    assert "Said to be fixed. A reviewer added it, so listen again" in text
    assert "still there" not in text
    assert [cause.line.id for cause in unmet_causes(open_run(run)[0])] == ["1"]


@pytest.mark.parametrize(
    ("column", "change", "cause"),
    [
        ("Answer", lambda _: "Done", "row 3: 'Done' is not an answer; choose one of Fixed, Creat"),
        ("Ref", lambda _: None, "row 3: its Ref is empty"),
        ("Ref", lambda ref: ref[:-8] + "0" * 8, "row 3: its Ref is changed"),
    ],
)
def test_one_bad_row_saves_nothing(run, capsys, column, change, cause):
    book = sent(run)
    answered(book, {"2": "Fixed", "3": "Fixed"})
    cell = pickup_rows(book)[1][column]
    cell.value = change(cell.value)
    SHEET.write_bytes(saved(book))
    assert_one_line((command(["import", "run", str(SHEET)]), *capsys.readouterr()), cause)
    assert open_run(run)[0].answers == ()


def test_other_sheets_are_refused(run):
    # The same names, lines and findings: only the sound tells the two episodes apart.
    other = publish(Path("other"), retaken={"1"})
    twice = sent(run)
    answered(twice, {"2": "Fixed"})
    twice["Pickups"].append([*[*twice["Pickups"].values][-1][:-2], "Best possible"])
    sheets = {
        "exported from another run, not from run": answered(sent(other), {"2": "Fixed"}),
        "no row is answered": answered(sent(run), {}),
        "answers the same Ref differently": saved(twice),
        "missing: Ref, Answer, Comment": b"start,end,text\n1,2,Hola\n",
        "damaged": saved(twice)[:500],
    }
    with Run.open(run) as opened:
        for cause, data in sheets.items():
            with pytest.raises(InputError, match=f"^back.xlsx.*{cause}"):
                answers.import_answers(opened, data, "back.xlsx")
        assert opened.audits()[0].answers == ()
