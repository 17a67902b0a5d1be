import pytest

from dubjudge.core.errors import InputError
from dubjudge.formats.rating_rows import Inputs
from dubjudge.formats.systems import read_rated_systems
from tests.published.test_formats import write

WORDS = ("One", "Two")
LAYOUTS = {
    "columns.csv": [{"text": w, "x": f"x{w}.wav", "y": f"y{w}.wav"} for w in WORDS],
    "nested.jsonl": [
        {"target_text": w, "systems": {"x": f"x{w}.wav", "y": f"y{w}.wav"}} for w in WORDS
    ],
    "by-text.csv": [{"text": w, "system": s, "audio": f"{s}{w}.wav"} for s in "xy" for w in WORDS],
    "by-id.csv": [
        {"id": w, "text": w, "system": s, "audio": f"{s}{w}.wav"} for s in "xy" for w in WORDS
    ],
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_takes(tmp_path, name):
    systems, lines = read_rated_systems(
        write(tmp_path / name, LAYOUTS[name]), Inputs(required=("text",))
    )
    assert systems == ("x", "y") and len({line.group for line in lines}) == 2
    for words, line in zip(WORDS, lines, strict=True):
        assert {s: (t.audio_paths, t.texts) for s, t in line.takes.items()} == {
            s: ([tmp_path / f"{s}{words}.wav"], {"text": words}) for s in systems
        }


def test_replies_follow_their_shared_turns(tmp_path):
    rows = [{"turns": "ask.wav", "system": s, "audio": f"{s}.wav", "text": s} for s in "xyy"]
    manifest = write(tmp_path / "set.csv", rows)
    line, twice = read_rated_systems(manifest, Inputs(subject="dialogue")).rows
    [side] = line.takes["y"].sides
    assert [(turn.audio.name, turn.text) for turn in side] == [("ask.wav", None), ("y.wav", "y")]
    assert "line 4: y has two takes" in twice.error


@pytest.mark.parametrize(
    ("rows", "inputs", "cause"),
    [
        ([{"system": s, "audio": f"{s}.wav"} for s in "xy"], Inputs(), "which line it is"),
        ([{"id": 1, "x": "x.wav"}], Inputs(), "found only x"),
        (LAYOUTS["columns.csv"], Inputs(required=("role",)), "it needs 'role'"),
    ],
)
def test_what_cannot_be_ranked_is_refused(tmp_path, rows, inputs, cause):
    with pytest.raises(InputError, match=cause):
        read_rated_systems(write(tmp_path / "set.csv", rows), inputs)
