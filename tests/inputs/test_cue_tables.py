"""Cue sheets, per-line scripts and glossaries in CSV and XLSX."""

import zipfile
from datetime import time, timedelta

import openpyxl
import pytest

from dubjudge.core.errors import InputError
from dubjudge.formats.cues.read import read_scripts
from dubjudge.formats.glossary import Term, read_glossary
from tests.inputs.test_cues import read, rows, save  # noqa: F401

# ruff: noqa: F811


def workbook(path, cells, merged=()):
    book = openpyxl.Workbook()
    for row in cells:
        book.active.append(row)
    for area in merged:
        book.active.merge_cells(area)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "header",
    [
        "id,start,end,character,source_text,target_text",
        "id,start_s,end_s,character,source_text,text",
        "Loop,TC In,TC Out,Role,Original,Adaptation",
        "#,Start (s),End (s),Speaker,Dialogue,Translation",
        "Line,start_time,end_time,speaker,transcription,translation",
        "Nr.,Begin,Einde,Personage,Engels,Nederlands",
        "Cue,Début,Fin,Rôle,Text (en-US),text_nl",
    ],
)
def test_usual_headings(save, header):
    path = save(f"{header}\n7,12.4,14,Ann,Hi,=SUM(A1)\n")
    (cue,) = read(path, languages=("en", "nl")).cues
    assert (cue.id, cue.span, cue.character) == ("7", (12.4, 14), "Ann")
    assert (cue.source_text, cue.text) == ("Hi", "=SUM(A1)")


def test_language_headings_need_the_languages(save):
    path = save("in,out,Dutch,English\n1,2,Hoi,Hi\n")
    for languages in (("en", None), (None, "nl")):
        (cue,) = read(path, languages=languages).cues
        assert (cue.source_text, cue.text) == ("Hi", "Hoi")
    for languages in ((None, None), ("en", "de")):
        with pytest.raises(InputError, match="--target-language"):
            read(path, languages=languages)


@pytest.mark.parametrize(
    "table",
    [
        "start;end\n12,4;14",
        "start;duration\n12.4 s;1600 ms",
        "start_ms;end_ms\n12,400;14000",
        "start;end\n0:00:12,400;0:00:14.000",
        "start;end\n0:12.4;0:14",
        "start;end\n-;(s)\n12.4;14\nTotal;14",
        "start;end;fps\n00:00:12:10;00:00:14:00;25",
        "Episode 1 (25 fps)\nstart frame;end frame\n310;350",
        "Frame rate;25\nStart;10:00:00:00;Duration;00:10:00\nin;out\n10:00:12:10;10:00:14:00",
        f"start;end\n{12.4 / 86400};{14 / 86400}",
    ],
)
def test_ways_to_write_times(save, table):
    assert [cue.span for cue in read(save(table)).cues] == [(12.4, 14)]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("start,end\n00:00:12:10,00:00:14:00", "line 2: .*--fps"),
        ("start,end\n00:00:12;10,00:00:14;00", "--fps"),
        ("start,end\n12400,14000\n15000,17000", "start_ms"),
        ("start,end\nms,ms\n124,140", "start_ms"),
        ("start,end,text\n1,2,a\n,4,b", "line 3: it has no start"),
        ("start,end,text\n1,2,a, b", "line 2: .*quotes"),
        ("start,end,text\n1,2,#NAME?", "#NAME"),
        ("start,end,text,text\n1,2,a,b", "two columns"),
        ("start,end,Worte\n1,2,Guten Tag", "Worte"),
        ("start,text\n1,a", "missing: end or duration"),
        ("start,end\n" + "1,2\n" * 20_001, "20,000 rows"),
    ],
    ids=lambda value: value[:40],
)
def test_what_cannot_be_known_is_refused(save, table, cause):
    with pytest.raises(InputError, match=cause):
        read(save(table))


def test_timecode_is_counted_from_the_start_in_frames(save):
    path = save("TC In,TC Out\n01:09:59:09,01:10:00:00\n")
    with pytest.raises(InputError, match="--start"):
        read(path, "23.976")
    assert read(path, "23.976", "01:00:00:00").cues[0].span == (599.974375, 600.6)


def test_a_semicolon_makes_the_sheet_and_its_start_drop_frame(save):
    sheet = read(save("in,out\n10:01:00;02,10:01:01;02\n"), "29.97", "10:00:00:00")
    assert (sheet.cues[0].span.start_s, sheet.clock.label(0)) == (60.06, "10:00:00;00")


def test_timecode_from_zero_proves_the_start(save):
    assert read(save("in,out\n00:00:12:10,00:00:14:00\n"), "25").clock.label(1) == "00:00:01:00"


def test_timecode_across_midnight(save):
    path = save("in,out\n23:59:59:00,00:00:01:00\n00:00:10:00,00:00:11:00\n")
    with pytest.raises(InputError, match="--start"):
        read(path, "25")
    assert [cue.span for cue in read(path, "25", "23:59:30:00").cues] == [(29, 31), (40, 41)]


def test_a_studio_workbook(tmp_path):
    cells = [
        ["Episode 1"],
        ["Cue", "Timecode", None, "Character", "Adaptation"],
        [None, "In", "Out"],
        ["Scene 1"],
        [1, time(10, 0, 12, 400_000), timedelta(hours=10, seconds=14), "Ann", "(lacht) Ja"],
        [2, time(10, 0, 15), time(10, 0, 16), None, None],
    ]
    path = workbook(tmp_path / "cues.bin", cells, ["B2:C2", "A4:E4", "D5:D6"])
    sheet = read(path, start="10:00:00")
    assert rows(sheet) == [("1", 12.4, 14, "(lacht) Ja"), ("2", 15, 16, None)]
    assert [cue.character for cue in sheet.cues] == ["Ann", "Ann"]
    assert any("row 4" in note for note in sheet.notes)


@pytest.mark.parametrize(
    ("opening", "repeated", "count", "cause"),
    [
        (b'<!DOCTYPE a [<!ENTITY a "aa">]>', b"", 0, "entities"),
        (b"<sheetData>", b"<row><c><v>1</v></c></row>", 20_001, "20,000 rows"),
        (b"<sheetData>", b"<c/>", 3_000_001, "3,000,000 cells"),
        (b"", b" ", 2**26, "64 MB"),
    ],
)
def test_workbook_limits(tmp_path, opening, repeated, count, cause):
    path = workbook(tmp_path / "cues.xlsx", [["start", "end"], [1, 2]])
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", opening + repeated * count)
    with pytest.raises(InputError, match=cause):
        read(path)


def test_scripts_by_file_name(save):
    def scripts(text):
        return read_scripts(save(text), source_language="en", target_language="nl")

    found = scripts("Act 1\nid,File Name,Speaker,English,Dutch\n1,VO_01.wav,Ann,Hi,Hoi\n")
    (cue,) = found.values()
    assert (list(found), cue.span) == (["VO_01.wav"], (0, 0))
    assert (cue.character, cue.source_text, cue.text) == ("Ann", "Hi", "Hoi")
    assert scripts("id,text\n007,Hoi\n")["007"].text == "Hoi"
    with pytest.raises(InputError, match="line 3: 'a' already"):
        scripts("id,text\na,Hoi\na,Dag\n")


KEEP = Term("Red Keep", "Rode Burcht")


@pytest.mark.parametrize(
    ("name", "text", "terms"),
    [
        ("g.csv", "Terms\nDutch;English\nRode Burcht;Red Keep\n;Untranslated\n", [KEEP]),
        ("g.csv", "Term,Translation\nRed Keep,Rode Burcht\n", [KEEP]),
        ("g.csv", "Red Keep,Rode Burcht\nTarget,Doel\n", [KEEP, Term("Target", "Doel")]),
        ("g.csv", 'source,target,avoid\n,Zoë,"Zo; Zoey"\n', [Term(None, "Zoë", ("Zo", "Zoey"))]),
        ("g.csv", "name\nZoë\n", [Term(None, "Zoë")]),
        ("g.txt", "Dan\n\nSmith, Jr.\nDan\n", [Term(None, "Dan"), Term(None, "Smith, Jr.")]),
        ("g.txt", "Red Keep\tRode Burcht\n", [KEEP]),
    ],
)
def test_glossaries(save, name, text, terms):
    assert list(read_glossary(save(text, name), target_language="nl")) == terms


def test_a_glossary_beside_another_sheet(tmp_path):
    path = workbook(tmp_path / "g.xlsx", [["source", "target"], ["Red Keep", "Rode Burcht"]])
    book = openpyxl.load_workbook(path)
    book.create_sheet("Read me", 0).append(["Keep these as they are."])
    book.save(path)
    assert read_glossary(path) == (KEEP,)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a,b,c\n", "no header"), ("source,target\n", "no terms"), ("en,nl\na,b\n", "--target")],
)
def test_unclear_glossaries_are_refused(save, text, cause):
    with pytest.raises(InputError, match=cause):
        read_glossary(save(text, "g.csv"))
