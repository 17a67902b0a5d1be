"""How `dubjudge label` splits its rows."""

import random
from collections import Counter, defaultdict

import numpy as np
import pytest
import soundfile

from tests.training.labelling import APPROVED, label, summary


@pytest.fixture
def lines(tmp_path):
    """Rows of as many source lines, which need no teacher."""

    def make(count):
        for number in range(count):
            samples = np.random.default_rng(number).integers(-999, 999, 8000, dtype=np.int16)
            for suffix in ("wav", "flac"):
                soundfile.write(tmp_path / f"{number}.{suffix}", samples, 16_000)
        row = {"a": "0.wav", "b": "0.wav", "fault": "none"}
        return [row | {"id": str(n), "reference": f"{n}.wav"} for n in range(count)]

    return make


def splits_by(rows, given, column):
    splits = defaultdict(set)
    for row in given:
        splits[row[column]].add(rows[row["id"]].split)
    return splits


@pytest.mark.parametrize("seed", range(3))
def test_a_source_line_stays_whole_however_it_is_shared(lines, tmp_path, seed):
    given = []
    for n, row in enumerate(lines(60)[:20]):
        given += [
            row | {"id": f"{n} first", "source_text": f"Line {n}."},
            row | {"id": f"{n} same sound", "reference": f"{n}.flac", "group": f"g{n}"},
            row
            | {"id": f"{n} same text", "reference": f"{n + 20}.wav", "source_text": f"line {n}"},
            row | {"id": f"{n} same group", "reference": f"{n + 40}.wav", "group": f"g{n}"},
        ]
    rows = label(tmp_path, given, "--seed", seed)
    for name, row in rows.items():
        first = rows[f"{name.split()[0]} first"]
        assert (row.split, row.group) == (first.split, first.row.id)
    assert Counter(row.split for row in rows.values()) == {"train": 64, "dev": 8, "test": 8}
    random.Random(seed).shuffle(given)
    shuffled = label(tmp_path, given, "--seed", seed)
    assert all(shuffled[name].split == row.split for name, row in rows.items())


def test_speakers_are_held_out_whole(lines, tmp_path, capsys):
    given = [
        row | {"speaker": "ABCDEFGH"[n % 8], "labels": {"speaker": "tie"}}
        for n, row in enumerate(lines(40))
    ]
    rows = label(tmp_path, given)
    splits = splits_by(rows, given, "speaker").values()
    assert Counter(map(tuple, splits)) == {("train",): 6, ("dev",): 1, ("test",): 1}
    assert "Speakers in more than one split" not in summary(capsys)


def test_too_few_speakers_are_split_by_line_and_that_is_said(lines, tmp_path, capsys):
    rows = label(tmp_path, [row | {"speaker": f"actor {n % 2}"} for n, row in enumerate(lines(40))])
    assert Counter(row.split for row in rows.values()) == {"train": 32, "dev": 4, "test": 4}
    assert "Speakers in more than one split: 2 of 2" in summary(capsys)


def test_given_splits_are_kept_and_only_a_leaking_row_is_dropped(lines, tmp_path, capsys):
    changes = [
        {"split": "test", "source_text": "Yes.", "speaker": "Ana"},
        {"split": "train", "source_text": "Yes!", "group": "episode 1"},
        {"split": "Train", "group": "episode 1"},
        {"split": "validation", "source_text": "No."},
        {"source_text": "No."},
        {"speaker": "Ana"},
        {"source_text": "Yes.", "group": "episode 1"},
    ]
    rows = label(tmp_path, [row | change for row, change in zip(lines(7), changes, strict=True)])
    splits = {name: row.split for name, row in rows.items()}
    assert splits == {"0": "test", "2": "train", "3": "dev", "4": "dev", "5": "test"}
    said = summary(capsys)
    assert "1 given as train, but its source line is in test" in said
    assert "1 it shares a source line with rows of two splits" in said


def test_a_fault_borrows_no_sound_from_another_split(tmp_path, example_clips, capsys):
    clips = {"reference": example_clips / "euros.en.flac", "a": example_clips / "euros.es.flac"}
    text = "Son veintiún euros, por favor, y aquí tiene su recibo."
    euros = APPROVED | clips | {"source_text": None, "target_text": text}
    options = ("--faults", 4, "--kinds", "meaning", "--ties", 0)
    apart = [APPROVED | {"split": "train"}, euros | {"split": "test"}]
    assert label(tmp_path, apart, *options, status=2) == {}
    assert "4 meaning: no suitable dub" in summary(capsys)
    assert len(label(tmp_path, [row | {"split": "train"} for row in apart], *options)) == 4
