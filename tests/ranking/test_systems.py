import json

import openpyxl
import pytest

from dubjudge.core.errors import InputError
from dubjudge.core.verdict import RowError
from dubjudge.formats.systems import read_systems


def jsonl(*rows):
    return "\n".join(map(json.dumps, rows))


def nested(key, first, second):
    return jsonl({"reference": "1.wav", key: first}, {"reference": "2.wav", key: second})


@pytest.fixture
def read(tmp_path):
    def call(text):
        (tmp_path / "set.txt").write_text(text, encoding="utf-8")
        return read_systems(tmp_path / "set.txt")

    return call


def takes_of(manifest):
    return [{name: take.path.name for name, take in row.takes.items()} for row in manifest.rows]


EXPECTED = [{"x": "x1.wav", "y": "y1.wav"}, {"x": "x2.wav"}]
LAYOUTS = [
    nested("systems", {"x": "x1.wav", "y": "y1.wav"}, {"x": {"audio": "x2.wav"}, "y": None}),
    nested(
        "takes",
        [{"system": "x", "audio": "x1.wav"}, {"name": "y", "path": "y1.wav"}],
        [{"system": "x", "a": "x2.wav"}],
    ),
    "reference,notes,source audio,x,y\n1.wav,loud,s.wav,x1.wav,y1.wav\n2.wav,,s.wav,x2.wav,N/A",
    "Reference;systems.x;systems.y\n1.wav;x1.wav;y1.wav\n2.wav;x2.wav;",
    "reference,system,audio\n1.wav,x,x1.wav\n2.wav,x,x2.wav\n1.wav,y,y1.wav",
    "id,reference,system,a\nL1,1.wav,x,x1.wav\nL1,1.wav,y,y1.wav\nL2,2.wav,x,x2.wav\nL2,2.wav,y,",
    "id,reference,vendor,audio\n1,1.wav,x,x1.wav\n2,1.wav,y,y1.wav\n3,2.wav,x,x2.wav",
]


@pytest.mark.parametrize("text", LAYOUTS)
def test_every_layout_gives_the_same_takes(read, text):
    manifest = read(text)
    assert (manifest.systems, takes_of(manifest)) == (("x", "y"), EXPECTED)
    assert [row.line.reference.name for row in manifest.rows] == ["1.wav", "2.wav"]


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (["reference", "x", "y"], ["1.wav", "x1.wav", "y1.wav"], ["2.wav", "x2.wav"]):
        book.active.append(row)
    book.save(tmp_path / "set.xlsx")
    assert takes_of(read_systems(tmp_path / "set.xlsx")) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        jsonl({"reference": "r.wav", "takes": ["x.wav", "y.wav"], "target_text": ["uno", "dos"]}),
        jsonl({"reference": "r.wav", "a": "x.wav", "b": "y.wav", "target_text": ["uno", "dos"]}),
        "reference,target_text,x,y,y_text\nr.wav,uno,x.wav,y.wav,dos",
        "reference,system,audio,target_text\nr.wav,x,x.wav,uno\nr.wav,y,y.wav,dos",
    ],
)
def test_each_take_can_have_its_own_script(read, text):
    [row] = read(text).rows
    assert [take.text for take in row.takes.values()] == ["uno", "dos"]


def test_a_bad_row_costs_no_other(read):
    rows = read(nested("systems", {"x": "x1.wav", "y": "y1.wav"}, 7) + "\n{broken").rows
    assert [isinstance(row, RowError) for row in rows] == [False, True, True]
    first, error = read("reference,system,a\n1.wav,x,1.wav\n1.wav,y,2.wav\n1.wav,x,3.wav").rows
    assert first.takes["x"].path.name == "1.wav" and "x has two takes" in error.error


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("reference,a\n1.wav,x.wav", "needs two systems, and found only a"),
        ("reference,x,y", "no rows"),
        ("reference,system,audio", "no rows|needs two systems"),
        ("x,y\n1.wav,2.wav", "missing: reference"),
        (jsonl({"reference": "r.wav", "takes": ["x.wav"] * 33}), "over the limit of 32"),
    ],
)
def test_an_unusable_file_is_refused(read, text, cause):
    with pytest.raises(InputError, match=f"set.txt.*({cause})"):
        read(text)
