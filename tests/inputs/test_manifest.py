import io
import json
import zipfile
from unicodedata import normalize

import openpyxl
import pytest

from dubjudge.core.errors import InputError
from dubjudge.core.verdict import RowError
from dubjudge.formats.manifest import ManifestRow, read_manifest
from dubjudge.formats.season import read_season

HEADER = ["id", "reference", "a", "b", "target_text", "synced"]
CSV = (
    "id,reference,a,b,target_text,synced\n"
    '007,en/1.wav,es/1.wav,es/2.wav,"¿Qué, señor?",yes\n'
    "8,en/2.wav,es/3.wav,,,FALSE\n"
)
ROWS = [
    ["007", "en/1.wav", "es/1.wav", "es/2.wav", "¿Qué, señor?", True],
    [8.0, "en/2.wav", "es/3.wav", None, None, False],
]
JSONL = "".join(json.dumps(dict(zip(HEADER, row, strict=True))) + "\n" for row in ROWS)


def workbook(*rows, edit=lambda sheet: None):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    edit(book.active)
    book.save(file)
    return file.getvalue()


def with_sheet_xml(edit):
    file = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(workbook(HEADER, *ROWS))) as old,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for name in old.namelist():
            new.writestr(name, edit(old.read(name)) if "sheet1" in name else old.read(name))
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "lines").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_manifest(tmp_path / "lines")

    return read


SAVED_AS = {
    "csv": CSV,
    "bom": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "windows": CSV.replace("/", "\\").replace("\n", "\r\n").encode("cp1252"),
    "semicolons": "sep=;\n" + CSV.replace(",", ";").replace("é;", "é,"),
    "tabs": CSV.replace(",", "\t").replace("é\t", "é,"),
    "titled": "Episode 1, take 2\n\n" + CSV.replace("\n", "\n,,,\n\n"),
    "header spelling": CSV.replace("id,reference", "ID , Reference").replace("t_text", "t Text"),
    "jsonl": JSONL,
    "jsonl from windows": JSONL.replace("\n", "\r\n\r\n").encode("utf-16"),
    "a JSON list": json.dumps(list(map(json.loads, JSONL.splitlines())), indent=1),
    "jsonl from pandas": JSONL.replace("null", "NaN"),
    "xlsx": workbook(["Episode 1"], [], HEADER, ROWS[0], [], [*ROWS[1], "a note"]),
    "xlsx of a wrong stated size": with_sheet_xml(lambda xml: xml.replace(b"A1:F3", b"A1:A1")),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_rows(form, read, tmp_path):
    en, es = tmp_path / "en", tmp_path / "es"
    assert read(SAVED_AS[form]) == (
        ManifestRow(
            "007", en / "1.wav", es / "1.wav", es / "2.wav", target_text="¿Qué, señor?", synced=True
        ),
        ManifestRow("8", en / "2.wav", es / "3.wav", synced=False),
    )


def test_two_scripts_and_other_columns(read):
    row = {"reference": "r", "a": "a", "b": "b", "target_text": ["Sí\u2028ya", None], "labels": [1]}
    (result,) = read(json.dumps(row, ensure_ascii=False))
    assert result.target_text == ("Sí\u2028ya", None)
    assert result.extra == {"labels": [1]}


def test_scripts_lose_their_marks_of_direction_and_colour_codes(read):
    (row,) = read(
        "reference,a,source_text,target_text\nr,a,\u202e\x1b[32mHi\x1b[0m,\u061cنعم\u200f"
    )
    assert (row.source_text, row.target_text) == ("Hi", "نعم")


@pytest.mark.parametrize("written", ["NFC", "NFD"])
@pytest.mark.parametrize(("folder", "file"), [("NFC", "NFD"), ("NFD", "NFC"), ("NFD", "NFD")])
def test_a_path_is_found_however_its_accents_are_stored(written, folder, file, read, tmp_path):
    clip = tmp_path / normalize(folder, "épisode") / normalize(file, "café.flac")
    clip.parent.mkdir()
    clip.touch()
    path = normalize(written, "épisode/café.flac")

    (row,) = read(f"id,reference,a,b,source,dub\n1,{path},{tmp_path / path},thé,{path},{path}")
    (episode,) = read_season(tmp_path / "lines").episodes

    assert all(map(clip.samefile, (row.reference, row.a, episode.source, episode.dub)))
    assert row.b == tmp_path / "thé"


def test_a_season_s_channel_as_pandas_writes_it(tmp_path):
    (path := tmp_path / "s.csv").write_text("id,source,dub_channel\n1.0,s.csv,2.0")
    (episode,) = read_season(path).episodes
    assert (episode.id, episode.options) == ("1.0", {"dub_channel": "2"})


def test_missing_and_repeated_ids(read):
    rows = read("id,reference,a\n,r,a\n,r,a\n2,r,a\n2,r,a\n")
    assert [row.id for row in rows] == ["1", "row-2", "2", "2"]
    assert rows[3].error.endswith("line 5: id '2' is already used on line 4.")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"id": "x", "reference"', "not valid JSON"),
        ("[1]", "not a JSON object"),
        pytest.param("[" * 99_999, "too deeply nested", id="nested"),
        ('{"id": "\\ud83d"}', "half of a character"),
        ('{"reference": "r", "a": " "}', "no path in 'a'"),
        ('{"reference": ["r"], "a": "a"}', "single value"),
        ('{"reference": "r", "a": "a", "synced": "so\\nso"}', "yes or no"),
        ('{"reference": "r", "a": "a", "target_text": ["x", "y"]}', "for each candidate"),
        ("9,r,a,b,Sí, claro,no", "7 cells under 6 columns"),
        ('9,r,a,b,"Sí,no', "quote is left open"),
        ("9,r,a,b,#N/A,no", "spreadsheet error"),
    ],
)
def test_a_bad_row_spoils_only_itself(line, cause, read, tmp_path):
    lines = (CSV if line.startswith("9") else JSONL).splitlines()
    before, bad, after = read("\n".join([*lines[:-1], line, lines[-1]]))
    assert isinstance(bad, RowError)
    assert bad.error.startswith(f"{tmp_path / 'lines'}, line {len(lines)}: ")
    assert cause in bad.error
    assert bad.error.isprintable()
    assert (before.id, after.a.name) == ("007", "3.wav")


def test_quotes_and_line_breaks_in_dialogue(read):
    assert read('reference,a,target_text\nr,a,"No,\n""no"""')[0].target_text == 'No,\n"no"'
    assert read('reference\ta\ttarget_text\nr\ta\t"No", dijo')[0].target_text == '"No", dijo'


def test_cells_are_read_as_the_sheet_shows_them(read):
    def edit(sheet):
        sheet["A2"].number_format = "000"
        sheet.merge_cells("B2:B3")

    rows = read(workbook(HEADER, [7, "r", "a"], [8, None, "a"], edit=edit))
    assert [(row.id, row.reference.name) for row in rows] == [("007", "r"), ("8", "r")]


UNUSABLE = {
    "is empty": lambda: "\ufeff \n",
    "no rows": lambda: "reference,a\n",
    "missing: a. The nearest has: reference, dub": lambda: "reference,dub\nr,d\n",
    "missing: reference": lambda: '{"source": "r", "a": "a"}',
    "one whole object": lambda: json.dumps({"reference": "r", "a": "a"}, indent=1),
    "not a text file": lambda: b"reference,a\nr,\0\0\0\0",
    "this is audio": lambda: b"RIFF\x24\xf0\x81\0WAVE" + b"\xff" * 2**26,
    "password": lambda: b"\xd0\xcf\x11\xe0",
    "damaged": lambda: workbook(HEADER, *ROWS)[:900],
    "no saved result": lambda: workbook(HEADER, ["1", "r", "a", '=C2&"b"']),
    "several sheets": lambda: workbook(HEADER, *ROWS, edit=lambda s: s.parent.copy_worksheet(s)),
    "entities": lambda: with_sheet_xml(lambda xml: b'<!DOCTYPE a [<!ENTITY b "c">]>' + xml),
    "64 MB": lambda: with_sheet_xml(lambda xml: xml + b" " * 2**26),
    "cells": lambda: workbook(HEADER, *[{16_384: "x"}] * 200),
}


@pytest.mark.parametrize("cause", UNUSABLE)
def test_an_unusable_file_is_one_line(cause, read, tmp_path):
    with pytest.raises(InputError) as caught:
        read(UNUSABLE[cause]())
    file, _, message = str(caught.value).partition(str(tmp_path / "lines"))
    assert not file
    assert cause in message
    assert message.isprintable()


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: no such file"):
        read_manifest(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("reference,a\n" + "r,a\n" * 250_001, "250,000 rows"),
        ("{}\n" * 250_001, "250,000 rows"),
        ("reference,a\n" + "\n" * 2_000_000, "2,000,000 lines"),
        ("reference,a" + ",c" * 9_999 + "\n" + "r,a\n" * 1000, "10,000,000 cells"),
    ],
    ids=["rows", "JSON rows", "lines", "cells"],
)
def test_a_small_file_that_would_fill_the_memory_is_refused(tmp_path, text, cause):
    (path := tmp_path / "lines.txt").write_text(text)

    with pytest.raises(InputError, match=f"lines.txt: over the limit of {cause}"):
        read_manifest(path)
