import csv
import io
import zipfile

import openpyxl
import pytest
from openpyxl.utils.escape import unescape

from dubjudge.core.audit import GIST_ONLY
from dubjudge.core.kinds import KINDS
from dubjudge.exports.pickups import pickups_table, pickups_text
from dubjudge.exports.tables import csv_bytes, findings_table
from dubjudge.exports.workbook import qc_workbook
from dubjudge.formats.timecode import Clock
from tests.exports.audits import audit, audit_saying, decision, episode, finding, line
from tests.exports.test_markers import CLOCK

FORMULAS = ["=SUM(A1)", "+1+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1"]
REVIEWED = audit(
    line("1", finding("1", "flat"), finding("1", "click"), character="Joris", text="Eén café."),
    line("2:b", finding("2:b", "silent"), start_s=20, character="Anna", source_text="Hello."),
    line("3", finding("3", "rushed"), finding("3", "accent"), start_s=30, character="Joris"),
    findings=[finding("programme", "offset", 0, 100, "minor")],
    decisions=[
        decision("1:flat:1", "confirm", "Angrier.", "Bo"),
        decision("1:flat:1", "comment", "Agreed."),
        decision("3:accent:1", "waive", "Meant."),
    ],
    changes={"fixed": [finding("2:b", "hum")], "remaining": ["1:flat:1"], "new": ["1:click:1"]},
)


def findings_csv(audits, clock):
    return csv_bytes(findings_table(audits, clock))


def pickups_csv(audits, clock):
    return csv_bytes(pickups_table(audits, clock))


def read_csv(data):
    assert data.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def open_book(*audits):
    return openpyxl.load_workbook(io.BytesIO(qc_workbook(audits, CLOCK, ["0" * 10] * len(audits))))


def test_the_csv_holds_every_finding_with_its_review_and_change():
    rows = {row["id"]: row for row in read_csv(findings_csv([REVIEWED], CLOCK))}
    assert {key: (row["status"], row["change"]) for key, row in rows.items()} == {
        "programme:offset:1": ("open", ""),
        "1:flat:1": ("confirmed", "remaining"),
        "1:click:1": ("open", "new"),
        "2:b:silent:1": ("open", ""),
        "3:rushed:1": ("open", ""),
        "3:accent:1": ("waived", ""),
        "2:b:hum:1": ("fixed", "fixed"),
    }
    flat = rows["1:flat:1"]
    assert (flat["timecode_in"], flat["timecode_out"]) == ("10:00:12:10", "10:00:14:00")
    assert (flat["text"], flat["comments"]) == ("Eén café.", "Bo: Angrier.\nAgreed.")
    assert rows["2:b:hum:1"]["character"] == "Anna"


def test_timecode_is_shown_only_when_it_is_known():
    folder = REVIEWED.model_copy(update={"duration_s": None})
    for result, clock in ((REVIEWED, Clock()), (REVIEWED, Clock(CLOCK.rate)), (folder, CLOCK)):
        row = read_csv(findings_csv([result], clock))[1]
        assert (row["timecode_in"], row["start_s"]) == ("", "12.4")


@pytest.mark.parametrize("text", FORMULAS)
@pytest.mark.parametrize("write", [findings_csv, pickups_csv])
def test_no_csv_cell_is_a_formula(write, text):
    rows = read_csv(write([audit_saying(text)], CLOCK))
    assert rows[0]["text"] == "'" + text.replace("\r", "\n")
    cells = [cell for row in rows for cell in row.values()]
    assert not [cell for cell in cells if cell.lstrip(" ").startswith(tuple("=+-@\t\r\n＝"))]


@pytest.mark.parametrize("text", ["=SUM(A1)", "#N/A", "007", "_x0041_", "駅 <b>&\u200f😀"])
def test_text_comes_back_from_the_workbook_as_it_went_in(text):
    data = qc_workbook([audit_saying(text)], CLOCK, ["0" * 10])
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        assert not any(b"<f>" in archive.read(name) for name in archive.namelist())
    for sheet in openpyxl.load_workbook(io.BytesIO(data)):
        cells = [cell for row in sheet.rows for cell in row]
        assert {cell.data_type for cell in cells} == {"s", "n"}
        assert text in [unescape(cell.value) for cell in cells if cell.data_type == "s"]


@pytest.mark.parametrize("control", "\u061c\u200f\u202b\u202d\u202e\u2067\u2069")
@pytest.mark.parametrize("write", [findings_csv, pickups_csv])
def test_no_csv_cell_has_a_control_of_direction(write, control):
    data = write([audit_saying(f"{control}=a{control}b\u200cc")], CLOCK)
    assert control not in data.decode()
    assert read_csv(data)[0]["text"] == "'=ab\u200cc"


def test_the_workbook_shows_an_override_of_direction():
    assert open_book(audit_saying("a\u202eb"))["Lines"]["A2"].value == "a\\u202eb"


def test_controls_and_long_cells_do_not_break_the_workbook():
    book = open_book(audit_saying("\x00\x1b\uffff" + "😀" * 17_000))
    values = [v for sheet in book for row in sheet.values for v in row if isinstance(v, str)]
    assert max(len(value.encode("utf-16-le")) // 2 for value in values) <= 32_767
    assert book["Lines"]["A2"].value.startswith("\\x00\\x1b\\uffff😀")
    assert book["Lines"]["A2"].value.endswith("😀…")


def test_the_workbook_can_be_filtered_and_read():
    book = open_book(REVIEWED, episode(count=20, dub="other.wav"))
    assert book.sheetnames == ["Summary", "Findings", "Lines", "Pickups"]
    for sheet in book.worksheets[1:]:
        assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("B2", sheet.dimensions)
    lines = book["Lines"]
    assert lines.max_row == 1 + 3 + 20
    assert (lines["H2"].value, lines["H2"].fill.fgColor.rgb) == ("fail", "00FFC7CE")
    summary = list(book["Summary"].values)
    assert ("Joris", 2, 0, 2, 1, None) in summary
    for expected in (
        ("Verdict", "Not ready. It has faults that must be mended before release."),
        ("Actors", "3 lines to record again: line missing (1), flat (1), rushed (1)."),
        ("Lines", "3 in all: 0 good, 0 to check, 3 unusable as delivered."),
        ("Loudness", "-23.4 LUFS"),
    ):
        assert expected in [row[:2] for row in summary]
    (menu,) = book["Pickups"].data_validations.dataValidation
    assert menu.formula1 == '"Fixed,Creative intent,Best possible"'
    assert book["Pickups"][str(menu.sqref).split(":")[0]].offset(-1).value == "Answer"


def test_pickups_group_retakes_by_character_and_set_edits_apart():
    rows = read_csv(pickups_csv([REVIEWED], CLOCK))
    assert [(row["action"], row["character"], row["line"], row["start_s"]) for row in rows] == [
        ("retake", "Anna", "2:b", "20.0"),
        ("retake", "Joris", "1", "12.0"),
        ("retake", "Joris", "3", "30.0"),
        ("edit", "Joris", "1", "12.4"),
    ]
    text = " ".join(pickups_text([REVIEWED], CLOCK).decode().split())
    for expected in (
        "3 lines to retake, 1 fault for the editor.",
        "2:b 10:00:20:00 - 10:00:22:00 (0:20.00 - 0:22.00) (unconfirmed) Source Hello.",
        "Retakes: Joris (2)",
        "Script Eén café.",
        "Direction Retake with more energy. Review Flat: confirmed; Bo: Angrier.; Agreed.",
        "Fix Only if this take is kept: de-click it",
    ):
        assert expected in text
    assert "Accent" not in text
    assert "Offset" not in text
    assert b"Offset" in pickups_text([REVIEWED], CLOCK, with_minor=True)


def test_every_kind_goes_to_somebody():
    lines = [line(k, finding(k, k, dimension=kind.dimension)) for k, kind in KINDS.items()]
    actions = {row["line"]: row["action"] for row in read_csv(pickups_csv([audit(*lines)], CLOCK))}
    assert actions.keys() == KINDS.keys()
    assert {actions[kind] for kind in ("late_start", "level_jump", "click", "drift")} == {"edit"}
    assert {actions[kind] for kind in ("silent", "flat", "voice_change")} == {"retake"}
    assert {actions[kind] for kind in ("meaning", "glossary", "too_long")} == {"rewrite"}
    assert actions["unassessed"] == "listen"


def test_the_pickup_list_does_not_pass_a_subtitle_off_as_the_script():
    subtitled = REVIEWED.model_copy(update={"notes": (f"The subtitles {GIST_ONLY}",)})
    assert "Script     Eén café." in pickups_text([REVIEWED], CLOCK).decode()
    assert "Subtitle   Eén café." in pickups_text([subtitled], CLOCK).decode()


def test_the_pickup_list_is_safe_to_print():
    assert b"\x1b" not in pickups_text([audit_saying("\x1b[2J")], CLOCK)


def test_a_file_that_could_not_be_read_has_no_times_in_the_pickups():
    unread = finding("1", "unassessed", 0, 0, "major", dimension=None)
    clicked = finding("2", "click", 0, 0.1, "major")
    lines = audit(line("1", unread), line("2", clicked), duration_s=None)
    text = pickups_text([lines], CLOCK).decode()
    assert text.count("into its file") == 1
    assert "0:00.00 - 0:00.10 into its file" in text
