import csv
import json
import sys

import pytest

from dubjudge.core.errors import InputError
from dubjudge.core.spans import Span
from dubjudge.core.verdict import RowError
from dubjudge.formats.published.converters import _defect, parse_times
from dubjudge.formats.published.reading import open_labelled_set
from dubjudge.judges.rubrics.rubric import load_rubric


def write(path, rows):
    path.parent.mkdir(exist_ok=True, parents=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            writer = csv.DictWriter(file, list({name: None for row in rows for name in row}))
            writer.writeheader()
            writer.writerows(rows)
        elif path.suffix == ".json":
            json.dump(rows, file, indent=2)
        else:
            file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def read(path, rubric=None):
    source = open_labelled_set(path, path.parent)
    rubric = load_rubric(rubric or source.format.rubric)
    return source.rows(rubric.inputs, [*rubric.dimensions, "overall"], list(rubric.gates))


def touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return path


def speechjudge_row(index, label, **others):
    return {
        "index": index,
        "subset": "regular",
        "language_setting": "en2zh",
        "target_text": "你好",
        "audioA": "a.wav",
        "audioB": "b.wav",
        "naturalness_annotation": ["B+2", "Tie (both very good)", "B+1"],
        "naturalness_label": label,
        "chosen": True,
    } | others


@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".csv"])
def test_speechjudge(tmp_path, suffix):
    rows = [
        speechjudge_row(0, "A"),
        speechjudge_row(7, "Tie", language_setting="zh2mixed", subset="expressive"),
        speechjudge_row(8, None),
        speechjudge_row(9, "C"),
    ]
    first, tie, voted, bad = read(write(tmp_path / f"set{suffix}", rows))
    assert (first.row.id, first.row.language, first.row.texts) == ("0", "zh", {"text": "你好"})
    assert first.row.audio_paths == [tmp_path / "a.wav", tmp_path / "b.wav"]
    assert [each.labels.winner for each in (first, tie, voted)] == ["A", "tie", "B"]
    assert (tie.row.language, tie.labels.language) == (None, "mixed")
    assert (tie.labels.subset, tie.labels.group) == ("expressive", "你好")
    assert bad.id == "9" and "must be A, B or tie, not 'C'" in bad.error


def test_parquet_gives_up_its_audio(tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    import pyarrow

    clips = {name: {"bytes": name.encode(), "path": "../x.wav"} for name in ("audioA", "audioB")}
    path = tmp_path / "set.parquet"
    parquet.write_table(pyarrow.Table.from_pylist([speechjudge_row(3, "B", **clips)]), path)
    [(row, labels)] = read(path)
    assert [clip.read_bytes() for clip in row.audio_paths] == [b"audioA", b"audioB"]
    assert (row.id, labels.winner) == ("3", "B")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        read(path)


def test_parquet_without_pyarrow_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    (tmp_path / "set.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match="pip install pyarrow"):
        read(tmp_path / "set.parquet")


def test_qualispeech(tmp_path):
    clip = touch(tmp_path / "wav" / "val" / "1.wav")
    rows = [
        {
            "id": f"{speed}.wav",
            "Speed": speed,
            "Listening effort": 4,
            "Overall quality": 2,
            "Noise Description": "Not noticeable",
            "Distortion description": "A metallic voice from 0.5 to 2s",
            "Unnatural pause": "",
        }
        for speed in range(1, 7)
    ]
    *good, bad = read(write(tmp_path / "val.csv", rows))
    assert [labels.scores["speed"] for _, labels in good] == [1, 3, 5, 3, 1]
    row, labels = good[0]
    assert (row.audio_paths, labels.split) == ([clip], "val")
    assert labels.scores == {"speed": 1, "effort": 4, "overall": 2}
    assert {name: each[1:] for name, each in labels.defects.items()} == {
        "noise": (False, ()),
        "distortion": (True, (Span(0.5, 2),)),
    }
    assert "line 7: 'Speed' must be a number from 1 to 5" in bad.error
    assert read(write(tmp_path / "mine.csv", rows))[0].row.audio_paths == [clip]


@pytest.mark.parametrize(
    ("words", "spans"),
    [
        ("Birds, 0-1.5s", [(0, 1.5)]),
        ("1.2s ~ 2 sec; 3 – 4 seconds.", [(1.2, 2), (3, 4)]),
        ("between 1 s and 2.5 s", [(1, 2.5)]),
        ("from 1,5 to 2,25", [(1.5, 2.25)]),
        ("from 2 to 4,7 to 8 seconds", [(2, 4), (7, 8)]),
        ("1to2..5, 2-3", [(1, 3)]),
        ("0-1s and after 3s", []),
        ("at 3 s", []),
        ("5-2s", []),
    ],
)
def test_times_are_read_leniently_and_never_guessed(words, spans):
    assert list(parse_times(words)) == spans


def test_a_defect_is_told_from_its_denial():
    for words in ("None.", "No noise", "not noticebale", "notnoticeable", "Very smooth"):
        assert not _defect(words, ()).is_present, words
    for words in (
        "Noise throughout",
        "not smooth",
        "Not clear",
        "Not clear from 1 to 2",
        "Noticeable",
    ):
        assert _defect(words, ()).is_present, words


@pytest.mark.parametrize("suffix", [".jsonl", ".json"])
def test_sdiareward(tmp_path, suffix):
    def side(opening, reply):
        def turn(role, text=None, audio=None):
            return {"role": role, "content": [{"type": "text", "text": text, "audio": audio}]}

        return [turn("system", "Rate it."), turn("user", opening), turn("assistant", audio=reply)]

    rows = [
        {"chosen": side(words, "human.wav"), "rejected": side(words, "tts.wav"), "category": "wild"}
        for words in ("Hello", "Bye")
    ]
    (row, labels), (_, other) = read(write(tmp_path / f"set{suffix}", rows))
    assert row.audio_paths == [tmp_path / "human.wav", tmp_path / "tts.wav"]
    assert (labels.winner, labels.is_winner_first, labels.subset) == ("A", True, "wild")
    assert (labels.group, other.group) == ("Hello", "Bye")


def test_drame_samples(tmp_path):
    clip = touch(tmp_path / "1.wav")
    scores = {"audio_quality": [4, 5, None], "human_likeness": [None] * 3, "confidence": [9]}
    archetype = {"question": "你是医生。", "wav_path": "their/folder/1.wav"}
    rows = [
        archetype | {"annotations": scores | {"content_pass": [True, True, False]}},
        archetype | {"annotations": scores | {"content_pass": [False, True, False]}},
        {
            "wav_path": "1.wav",
            "char_profile": "A pilot.",
            "char_style": "Calm",
            "local_scene": "A storm.",
            "transcript": "Hold on.",
            "annotations": {"dynamic_range": [2, "N/A", 3], "local_story_fit": [5]},
        },
    ]
    passed, rejected, realism = read(write(tmp_path / "test.jsonl", rows))
    assert (passed.row.audio_paths, passed.row.texts) == ([clip], {"role": "你是医生。"})
    assert (passed.labels.scores, passed.labels.language) == ({"audio_quality": 4.5}, "zh")
    assert (rejected.labels.scores, rejected.labels.gates) == ({}, {"content_pass": False})
    assert realism.labels.scores == {"emotional_dynamic_range": 2.5, "local_scene_fit": 5}
    assert set(realism.row.texts.values()) == {"A pilot.", "Calm", "A storm.", "Hold on."}
    assert (passed.labels.corpus, realism.labels.corpus) == ("archetype", "realism")


def test_drame_release(tmp_path):
    clip = touch(tmp_path / "audio_synth" / "1.flac")
    raters = {"traits_embodiment": [4, None], "emotion_transition": [None], "semantic_match": [2]}
    line = {
        "split": "test",
        "language": "en",
        "audio": {"synthesized": {"path": "audio_synth/1.flac"}},
    }
    rows = [
        line
        | {"perspective": "realism", "profile": "A pilot.", "scene": {"local": "A storm."}}
        | {"annotations": {"emotion_transition": 1.0, "raters": raters}},
        line
        | {"perspective": "archetype", "prompt": "You are a nurse."}
        | {"annotations": {"content_pass": False, "raters": {"audio_quality": [1]}}},
    ]
    realism, archetype = read(write(tmp_path / "metadata" / "test.jsonl", rows))
    assert realism.row.audio_paths[0].resolve() == clip
    assert realism.labels.scores == {"trait_embodiment": 4, "semantic_matchness": 2}
    assert (archetype.labels.scores, archetype.labels.gates) == ({}, {"content_pass": False})


def test_plain_rows_and_their_mistakes(tmp_path):
    span = {"kind": "click", "start_s": 1, "end_s": 1}
    rows = [
        {"id": "x", "audio": "1.wav", "mos": 55, "scores": {"noise": [2, 3]}, "spans": [span]},
        {"a": "1.wav", "b": "2.wav", "winner": ["a", "B", "b"]},
        {"audio": "1.wav"},
        {"audio": "1.wav", "scores": {"nosie": 2}},
        {"audio": "1.wav", "mos": "3,4"},
        {"audio": "1.wav", "winner": "a"},
        {"a": "1.wav", "b": "2.wav", "mos": 3},
        {"id": "x", "audio": "1.wav", "mos": 1},
    ]
    clip, pair, unlabelled, *bad = read(write(tmp_path / "set.jsonl", rows), "quality")
    assert clip.labels.scores == {"overall": 55, "noise": 2.5}
    assert clip.labels.defects["click"].spans == (Span(1, 1),)
    assert pair.labels.winner == "B" and not unlabelled.labels
    comma = "'mos' must be a number, not '3,4'; write decimals with a point"
    causes = ("no score named 'nosie'", comma, "lacks one", "has two", "already used")
    assert all(cause in row.error for cause, row in zip(causes, bad, strict=True))
    table = [{"audio": "1.wav", "Noise": "2; 4", "score_speed": 5, "overall": ""}]
    [(_, labels)] = read(write(tmp_path / "set.csv", table), "quality")
    assert labels.scores == {"noise": 3, "speed": 5}


@pytest.mark.parametrize(
    ("name", "count"), [("quality", 144), ("naturalness", 26), ("dialogue", 3)]
)
def test_real_sets_are_read_as_they_are(shared_data, name, count):
    rows = read(shared_data / name / "manifest.jsonl", name)
    assert len(rows) == count and not any(isinstance(row, RowError) for row in rows)
    assert all(labels and all(p.is_file() for p in row.audio_paths) for row, labels in rows)
