"""`dubjudge label` with no teacher: faults put into approved dubs, and rows that came with one."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from dubjudge.cli.main import run
from dubjudge.evidence.clip_evidence import ClipEvidence
from dubjudge.faults.generator import RECIPES, Takes
from dubjudge.judges.acoustic.judge import AcousticJudge
from dubjudge.judges.omni.prose import OTHER
from dubjudge.training.labelling import faults
from dubjudge.training.rewards import dubbing_rewards, label_shares
from dubjudge.training.rows import winners_of
from tests.omni.answers import KEYS
from tests.training.labelling import APPROVED, PAIR, label, summary

PLAIN = ("--faults", 40, "--kinds", "noise,dropout")


@pytest.fixture(autouse=True)
def no_teacher(monkeypatch):
    monkeypatch.setattr(AcousticJudge, "compare", lambda *_: pytest.fail("the teacher was asked"))


def sides(row):
    """The better dub's samples, the other's, and their rate."""
    clean, faulty = (row.row.a, row.row.b)[:: 1 if row.labels["overall"] == "A" else -1]
    return soundfile.read(clean)[0], *soundfile.read(faulty)


def test_plain_faults_need_no_whisper_and_are_balanced(tmp_path, monkeypatch):
    for needs_whisper in ("languages", "transcript", "script_fit"):
        monkeypatch.delattr(ClipEvidence, needs_whisper)
    rows = label(tmp_path, [APPROVED], *PLAIN).values()
    assert Counter((row.fault, row.labels["overall"]) for row in rows) == {
        (kind, winner): 8 for kind in ("noise", "dropout") for winner in "AB"
    } | {("none", "tie"): 8}
    assert {(row.label_source, row.teacher, row.hints) for row in rows} == {
        ("construction", None, None)
    }
    shares = label_shares(row.labels for row in rows)
    for row in rows:
        rewards = dubbing_rewards(row.answer.model_dump_json(), row.labels, row.spans, shares)
        assert rewards["spans"] == pytest.approx(0 if row.fault == "none" else 1)
        assert rewards["overall"] > 0


def test_an_answer_names_the_dub_and_the_time_that_the_sound_shows(tmp_path):
    rows = label(tmp_path, [APPROVED], "--faults", 12, "--kinds", "dropout", "--ties", 0).values()
    muted = [row for row in rows if row.row.extra["recipe"] == "muted"]
    assert len(muted) == 4
    for row in muted:
        (clean, faulty, rate_hz), [span] = sides(row), row.spans
        inside = slice(
            round((span.start_s + 0.005) * rate_hz), round((span.end_s - 0.005) * rate_hz)
        )
        assert np.abs(faulty[inside]).max() < 1e-3 < np.abs(clean[inside]).max()
        artifacts, loser = row.answer.dimensions.artifacts, OTHER[row.labels["overall"]]
        said = {"A": artifacts.a, "B": artifacts.b}
        assert said == {loser: "Dropout.", OTHER[loser]: "Clean."}
        assert (artifacts.spans[0].candidate, span.candidate) == (loser, loser.lower())
        assert float(artifacts.spans[0].start_s) == pytest.approx(span.start_s, abs=0.051)
        # A dropout may cost a word, so construction does not settle these.
        unknown = [name for name, winner in winners_of(row.answer).items() if winner == "unknown"]
        assert unknown == ["content", "pronunciation"]


def test_neither_loudness_nor_length_gives_the_faulty_dub_away(tmp_path):
    rows = label(tmp_path, [APPROVED], "--faults", 60, "--kinds", "dropout", "--ties", 0).values()
    own_length = soundfile.info(KEYS.b).frames
    pairs = [sides(row)[:2] for row in rows]
    assert 18 <= sum(faulty.std() < clean.std() for clean, faulty in pairs) <= 42
    assert sum(len(clean) != own_length for clean, _ in pairs) > 30


def test_a_kind_that_is_made_without_words_does_not_use_them():
    line = replace(KEYS, a=KEYS.b)
    takes = [Takes([line], with_words=flag).alone(0) for flag in (True, False)]
    assert takes[0].words
    assert not takes[1].words
    one_of_each = {r.kind: r for r in RECIPES if not r.needs_words}
    for kind, recipe in one_of_each.items():
        full, plain = (recipe.apply(take, 0.5, np.random.default_rng(0)) for take in takes)
        assert np.array_equal(full.samples, plain.samples), kind


def test_a_fault_that_no_dub_can_hold_is_reported(tmp_path, capsys):
    kinds = ("--kinds", "missing_words,wrong_number")
    rows = label(tmp_path, [APPROVED], "--faults", 4, *kinds, "--ties", 0)
    assert [row.fault for row in rows.values()] == ["missing_words"] * 2
    assert "2 wrong_number: no suitable dub" in summary(capsys)


def test_a_second_run_makes_only_what_is_missing(tmp_path, monkeypatch):
    rows = label(tmp_path, [APPROVED], *PLAIN)
    lost = next(iter(rows.values())).row.a
    sound = lost.read_bytes()
    lost.unlink()
    made, make_row = [], faults.make_row
    monkeypatch.setattr(faults, "make_row", lambda *a, **k: made.append(a) or make_row(*a, **k))
    assert label(tmp_path, [APPROVED], *PLAIN) == rows
    assert (len(made), lost.read_bytes()) == (1, sound)
    label(tmp_path, [APPROVED], "--faults", 2, "--kinds", "noise", "--seed", 1)
    assert (len(made), lost.read_bytes()) == (3, sound)


def test_a_given_row_with_a_known_fault_is_answered_by_construction(tmp_path, capsys):
    given = [
        PAIR | {"fault": "rushed", "labels": {"overall": "B", "timing": "B", "content": "tie"}},
        PAIR | {"fault": "none", "a": KEYS.b},
        PAIR | {"fault": "rushed", "labels": {"timing": "B"}},
        APPROVED | {"fault": "click"},
    ]
    rows = label(tmp_path, given)
    rushed = rows["1"].answer
    loser = "a" if rows["1"].row.a.resolve() == KEYS.a else "b"
    assert getattr(rushed.dimensions.timing, loser) == "Rushed."
    assert rushed.overall.rationale == f"[{loser.upper()}]: rushed."
    assert (rushed.dimensions.content.winner, rushed.dimensions.speaker.winner) == (
        "tie",
        "unknown",
    )
    assert (rows["2"].answer.overall.winner, rows["3"].answer, len(rows)) == ("tie", None, 3)
    assert "1 a single dub with a known fault" in summary(capsys)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--kinds", "accent"), "no recipe makes 'accent'"),
        (("--kinds", "none"), "set by --ties"),
        (("--kinds", "flat", "--profile", "voice-over"), "no fault under the profile"),
        (("--ties", "1"), "--ties must be a share"),
        (("--ties", "nan"), "--ties must be a share"),
        (("--faults", "3"), "--faults needs approved dubs"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_written(options, cause, tmp_path, capsys):
    label(tmp_path, [PAIR], *options, status=2)
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_bad_row_costs_no_other(tmp_path, capsys):
    known = PAIR | {"fault": "none"}
    changes = [{"a": "gone.wav"}, {"split": "later"}, {"label_source": "me"}, {"labels": "?"}, {}]
    assert list(label(tmp_path, [known | change for change in changes], status=3)) == ["5"]
    assert capsys.readouterr().err.count("was left out") == 4


def test_nothing_of_the_users_is_overwritten(tmp_path, capsys):

    rows = label(tmp_path, [PAIR | {"fault": "none"}])
    written = tmp_path / "out" / "manifest.jsonl"
    assert run(["label", str(written), "--out", str(written.parent)]) == 2
    assert run(["label", str(written), "--out", str(tmp_path)]) == 2
    assert label(tmp_path, [PAIR | {"a": "gone.wav"}], status=2) == rows
    said = capsys.readouterr().err
    for cause in ("would replace the manifest", "neither empty nor", "no row was kept"):
        assert cause in said
