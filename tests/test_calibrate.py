"""Fitting to scripted listeners, on constructed opinions; and the command on the example clips."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import dubjudge
from dubjudge.api import calibrate as api
from dubjudge.calibration.refit import calibrate, predict_dimension, predict_overall
from dubjudge.calibration.validation import AssessedPair, assign_folds
from dubjudge.cli.main import run
from dubjudge.core.errors import InputError
from dubjudge.core.kinds import DIMENSIONS
from dubjudge.core.verdict import Candidate, Scores
from dubjudge.formats.labelled import LabelledRow
from dubjudge.formats.manifest import ManifestRow
from dubjudge.judges.acoustic.appraisal import Appraisal
from dubjudge.judges.acoustic.calibration import load_calibration, shipped_calibration
from dubjudge.judges.acoustic.decision import decide_dimension, decide_overall
from dubjudge.judges.acoustic.opinion import Opinion
from dubjudge.judges.profiles import load_profile

SHIPPED, PROFILE = shipped_calibration(), load_profile("dub")
TIMING = SHIPPED.dimensions["timing"]
HEARD, UNMET, *IGNORED = sorted(TIMING.penalties, key=TIMING.penalties.get, reverse=True)
MIRROR = {"A": "B", "B": "A", "tie": "tie"}


def random_dub(rng):
    opinions = {
        name: Opinion(
            "Seen.",
            {
                penalty: rng.exponential(model.tie_band / max(weight, 1))
                for penalty, weight in model.penalties.items()
                if (name, penalty) != ("timing", UNMET)
            }
            | {"new": rng.exponential()},
        )
        for name, model in SHIPPED.dimensions.items()
    }
    scores = Scores(**dict.fromkeys(DIMENSIONS))
    return Appraisal(opinions, Candidate(status="pass", scores=scores, transcript="", findings=()))


def labelled_by(listener, count=120, seed=0, per_line=2):
    rng, examples = np.random.default_rng(seed), []
    for number in range(count):
        a, b = random_dub(rng), random_dub(rng)
        row = ManifestRow(str(number), Path("r"), Path("a"), Path("b"))
        labels, group = listener(a, b, rng), str(number // per_line)
        examples.append(
            AssessedPair(LabelledRow(row, labels, group=group, label_source="script"), a, b)
        )
    return examples


def decide(a, b, calibration):
    decided = {
        name: decide_dimension(name, a.opinions[name], b.opinions[name], model)
        for name, model in calibration.dimensions.items()
    }
    verdicts = {name: each.verdict for name, each in decided.items()}
    return verdicts | {"overall": decide_overall(decided, a, b, calibration, PROFILE)}


def hears_only_timing(a, b, rng):
    gap = b.opinions["timing"].penalties[HEARD] - a.opinions["timing"].penalties[HEARD]
    lead = gap * TIMING.penalties[HEARD] / TIMING.tie_band + rng.normal(0, 0.1)
    side = "A" if lead > 0 else "B"
    return {"timing": side if abs(lead) > 0.3 else "tie", "overall": side}


@pytest.fixture(scope="module")
def for_timing():
    return calibrate(labelled_by(hears_only_timing), PROFILE, seed=0)


def test_a_listener_who_hears_only_timing_is_learned(for_timing):
    calibration, outcomes = for_timing
    assert [name for name, each in outcomes.items() if each.refitted] == ["timing", "overall"]
    overall = outcomes["overall"]
    assert overall.after.accuracy > max(0.85, overall.before.accuracy + 0.15)
    assert max(DIMENSIONS, key=lambda name: calibration.dimensions[name].say) == "timing"
    assert "Rows: 120." in calibration.fitted_on and "script (120)" in calibration.fitted_on

    fresh = labelled_by(hears_only_timing, 400, seed=1)
    hits = [predict_overall(e, calibration, PROFILE).winner == e.winner("overall") for e in fresh]
    assert np.mean(hits) == pytest.approx(overall.after.accuracy, abs=0.07)


def test_idle_measurements_are_dropped_and_unmet_ones_kept(for_timing):
    weights = for_timing.calibration.dimensions["timing"].penalties
    assert weights[HEARD] > TIMING.penalties[HEARD]
    assert weights[UNMET] == TIMING.penalties[UNMET]
    assert sum(weights[name] == 0 for name in (*IGNORED, "new")) >= 2


def test_scores_stay_on_the_shipped_scale(for_timing):
    dubs = [e.a.opinions["timing"].penalties for e in labelled_by(hears_only_timing, seed=2)]
    fitted = for_timing.calibration.dimensions["timing"]
    before, after = (np.mean([model.score(dub) for dub in dubs]) for model in (TIMING, fitted))
    assert after == pytest.approx(before, abs=0.12)


def test_the_fitted_model_mirrors_exactly(for_timing):
    for example in labelled_by(hears_only_timing, 60, seed=3):
        forward = decide(example.a, example.b, for_timing.calibration)
        back = decide(example.b, example.a, for_timing.calibration)
        assert all(back[name].winner == MIRROR[forward[name].winner] for name in forward)
        one, other = forward["timing"].probabilities, back["timing"].probabilities
        assert (one.A, one.tie, one.B) == (other.B, other.tie, other.A)
        assert forward["overall"].p_a + back["overall"].p_a == pytest.approx(1, abs=1e-12)


def agrees(a, b, _):
    verdicts = decide(a, b, SHIPPED)
    return {name: verdicts[name].winner for name in ("speaker", "timing", "overall")}


def guesses(a, b, rng):
    return {name: str(rng.choice(list(MIRROR))) for name in ("speaker", "timing", "overall")}


@pytest.mark.parametrize("listener", [agrees, guesses])
def test_labels_that_teach_nothing_keep_the_shipped_model(listener):
    calibration, outcomes = calibrate(labelled_by(listener, 80), PROFILE, seed=0)
    assert calibration.dimensions == SHIPPED.dimensions
    for name in ("speaker", "timing", "overall"):
        assert outcomes[name].tried and outcomes[name].after == outcomes[name].before


@pytest.mark.parametrize(("count", "per_line"), [(29, 1), (90, 10)])
def test_too_few_rows_or_lines_keep_the_shipped_model(count, per_line):
    calibration, outcomes = calibrate(
        labelled_by(hears_only_timing, count, 0, per_line), PROFILE, 0
    )
    assert calibration.dimensions == SHIPPED.dimensions
    assert outcomes["timing"].reason.startswith("Too few")


def test_split_votes_on_a_measurement_that_the_shipped_model_lacks_are_learned():
    def voted(example):
        gap = (
            example.b.opinions["emotion"].penalties["new"]
            - example.a.opinions["emotion"].penalties["new"]
        )
        votes = {"A" if gap > 0 else "B": 3, "tie": 1} if abs(gap) > 0.5 else {"A": 1, "B": 1}
        return replace(example, labelled=replace(example.labelled, votes={"emotion": votes}))

    examples = [voted(example) for example in labelled_by(lambda *_: {})]
    calibration, outcomes = calibrate(examples, PROFILE, seed=0)
    model = calibration.dimensions["emotion"]
    assert outcomes["emotion"].rows == 120 and model.penalties["new"] > 0.5
    assert min(predict_dimension("emotion", each, model).log_loss for each in examples) > 0.5


def test_a_source_line_stays_in_one_fold():
    folds = assign_folds([str(number % 20) for number in range(100)], 5, seed=1).reshape(5, 20)
    assert (folds == folds[0]).all() and np.bincount(folds[0]).tolist() == [4] * 5


def stored(change=lambda _: None):
    content = SHIPPED.model_dump()
    change(content)
    return json.dumps(content).encode()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (stored()[:200], "not valid JSON"),
        (b"[" * 50_000, "not valid JSON"),
        (b"[]", "format_version"),
        (b" " * 1_000_001, "at most 1 MB"),
        (stored(lambda c: c.update(format_version=3, more=1)), "upgrade"),
        (stored(lambda c: c.update(cut_points={"meaning": {"critical": 0.9}})), "meaning.critical"),
        (stored(lambda c: c.update(cut_points={"hum": {"major": 1}})), "cut_points.hum.major"),
        (stored(lambda c: c.update(cut_points={"unassessed": {}})), "cannot be tuned away"),
        (stored(lambda c: c["dimensions"].pop("timing")), "no model for timing"),
        (stored(lambda c: c["dimensions"]["timing"].update(say=-1)), "dimensions.timing.say"),
        (stored(lambda c: c["dimensions"]["timing"].update(penalties={"x": 1e300})), "penalties.x"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("judge", ["AcousticJudge", "OmniJudge"])
def test_a_bad_file_is_refused_in_one_line(tmp_path, judge, content, cause):
    path = tmp_path / "ours.json"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match=f"ours.json: .*{cause}") as refusal:
        getattr(dubjudge, judge)(calibration=path)
    assert "\n" not in str(refusal.value)


def test_a_file_from_another_release_changes_the_verdict_and_signature(
    tmp_path, example_clips, capsys
):
    path = tmp_path / "old.json"
    older = stored(lambda c: c["dimensions"]["timing"].update(penalties={"retired": 50}))
    path.write_bytes(b"\xef\xbb\xbf" + older)
    clips = [str(example_clips / f"keys.{name}.flac") for name in ("en", "a.es", "b.es")]
    assert run(["compare", *clips, "--calibration", str(path), "--json"]) == 0
    verdict = json.loads(capsys.readouterr().out)
    assert verdict["dimensions"]["timing"]["winner"] == "tie"
    assert f"calibration:{load_calibration(path).digest}" in verdict["signature"]
    assert SHIPPED.digest not in verdict["signature"]


def test_the_command_carries_on_past_a_bad_row_and_spares_its_inputs(
    tmp_path, example_clips, capsys
):
    row = json.loads((example_clips / "manifest.jsonl").read_text("utf-8").splitlines()[0])
    row |= {side: str(example_clips / row[side]) for side in ("reference", "a", "b")}
    labels, out = tmp_path / "labels.jsonl", tmp_path / "ours.json"
    text = f"{json.dumps(row)}\n{json.dumps(row | {'id': 'lost', 'a': 'lost.wav'})}\n"
    labels.write_text(text)

    for refused in (labels, tmp_path, tmp_path / "absent" / "ours.json"):
        assert run(["calibrate", str(labels), "--out", str(refused)]) == 2
        assert len(capsys.readouterr().err.splitlines()) == 1
    assert labels.read_text() == text

    assert run(["calibrate", str(labels), "--out", str(out), "--json"]) == 3
    report = json.loads(capsys.readouterr().out)
    assert (report["rows"], report["rows_in_error"]) == (1, 1)
    assert report["outcomes"]["timing"]["before"]["accuracy"] == 1
    assert load_calibration(out).dimensions == SHIPPED.dimensions

    assert run(["calibrate", str(labels), "--out", str(out)]) == 3
    assert capsys.readouterr().out.count("Kept as shipped") == 7
    assert sorted(tmp_path.iterdir()) == [labels, out]


def test_python_gets_a_report_and_a_file_that_a_judge_takes(
    tmp_path, example_clips, capsys, caplog
):
    row = json.loads((example_clips / "manifest.jsonl").read_text("utf-8").splitlines()[0])
    row |= {side: str(example_clips / row[side]) for side in ("reference", "a", "b")}
    labels, out = tmp_path / "labels.jsonl", tmp_path / "ours.json"
    labels.write_text(f"{json.dumps(row)}\n{json.dumps(row | {'id': 'lost', 'a': 'lost.wav'})}\n")

    report = api.calibrate(str(labels), out=out, seed=3)

    assert (report.rows, report.rows_in_error) == (1, 1) and "Seed: 3." in report.fitted_on
    assert report.outcomes["timing"].reason.startswith("Too few labels")
    assert report.calibration == load_calibration(out).digest
    assert capsys.readouterr() == ("", "")
    assert "Row lost was left out" in caplog.text
    assert (
        api.calibrate(labels, out=out, judge=dubjudge.AcousticJudge(calibration=out), seed=3)
        == report
    )
    for arguments, cause in [({"out": None}, "out must be a path"), ({"out": labels}, "inputs")]:
        with pytest.raises(InputError, match=cause):
            api.calibrate(labels, **arguments)


def test_results_do_not_replace_the_calibration_that_made_them(tmp_path, example_clips, capsys):
    (path := tmp_path / "ours.json").write_bytes(stored())
    manifest = str(example_clips / "manifest.jsonl")

    assert run(["batch", manifest, "--calibration", str(path), "--out", str(path)]) == 2

    assert "is the --calibration file" in capsys.readouterr().err
    assert path.read_bytes() == stored()
