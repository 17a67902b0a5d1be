"""Feeling, delivery and casting, and the words in which a verdict gives them."""

import re
from types import SimpleNamespace

import numpy as np
import pytest

import dubjudge
from dubjudge.core.spans import Span
from dubjudge.evidence.performance import FEELINGS, Performance
from dubjudge.faults.generator import RECIPES
from dubjudge.faults.recipe import CleanTake
from dubjudge.judges.acoustic.calibration import shipped_calibration
from dubjudge.judges.acoustic.decision import decide_dimension
from dubjudge.judges.acoustic.delivery import describe_feeling
from dubjudge.judges.acoustic.emotion import _feeling_faults
from dubjudge.judges.acoustic.opinion import Opinion
from tests.acoustic.sounds import kinds, only


def played(manner=((1.0, 0.0),) * 3, **shares):
    feelings = np.array([shares.get(name, 0.0) for name in FEELINGS])
    return Performance(feelings, np.array([0.5, 0.45, 0.05]), np.array(manner))


def test_only_what_is_clear_is_named():
    assert describe_feeling(played(sad=0.8, neutral=0.2)) == "sad and subdued"
    assert describe_feeling(played(angry=0.5, happy=0.5)) == "forceful, with no one feeling clear"
    assert played(sad=1.0).voice_kind is None


def test_a_milder_reading_of_the_same_feeling_is_no_mismatch():
    dub = SimpleNamespace(activity=SimpleNamespace(extent=Span(0.0, 2.0)))
    wanted = played(angry=1.6, neutral=-0.6)

    def found(given):
        return [fault.kind for fault in _feeling_faults(dub, wanted, given, 0.0)]

    assert "emotion_mismatch" not in found(played(angry=0.8, neutral=0.2))
    assert "emotion_mismatch" in found(played(fear=0.8, neutral=0.2))


def test_the_same_manner_in_another_order_is_another_delivery():
    rising = ((1.0, 0.0), (1.0, 0.5), (1.0, 1.0))
    wanted = played(rising)
    assert wanted.delivery_distance(played(rising)) == pytest.approx(0)
    assert wanted.delivery_distance(played(rising[::-1])) > 1


def test_an_observation_shows_why_its_side_won():
    alike = "Has about the reference's energy."
    near, far = (Opinion(alike, {"delivery": gap, "arousal": 0.1}) for gap in (0.2, 1.4))
    model = shipped_calibration().dimensions["emotion"]
    verdict, mirrored = (
        decide_dimension("emotion", *pair, model).verdict for pair in ((near, far), (far, near))
    )
    assert (verdict.winner, verdict.b) == ("A", alike)
    assert "follows the reference's delivery more closely" in verdict.a
    assert (mirrored.winner, mirrored.b) == ("B", verdict.a)


def test_the_anchor_and_the_acting_are_told_without_scores(keys):
    verdict = keys.compare(keys.a, keys.b)
    assert verdict.anchor.voice.startswith("A woman's voice")
    emotion, speaker = verdict.dimensions.emotion, verdict.dimensions.speaker
    told = (verdict.anchor.voice, verdict.anchor.emotion, emotion.a, speaker.a, speaker.b)
    assert not any(re.search(r"\d", sentence) for sentence in told)
    assert re.search('The stress falls (on|around) "', emotion.b)


def test_another_actor_is_no_finding_in_a_dub_but_is_in_a_clone(keys):
    assert "voice_mismatch" not in kinds(keys.check(keys.b))
    assert only(keys.check(keys.b, profile="voice-clone"), "voice_mismatch").severity == "major"
    assert "voice mismatch" not in keys.compare(keys.b, keys.b).dimensions.speaker.tie_note


def test_a_voice_of_another_kind_needs_review(train):
    scripts = {"target_text": "最後の電車が出る。駅まで走って。"}
    finding = only(train.check(train.b, **scripts), "voice_mismatch")
    assert finding.severity == "major"
    assert "man's voice, where the reference has" in finding.message
    assert train.compare(train.a, train.b).dimensions.speaker.winner == "A"


def test_acted_anger_is_told_from_sadness_in_unseen_actors(shared_data):
    clips = sorted((shared_data / "emotion" / "audio").glob("emodb_*"))
    rows = (shared_data / "emotion" / "manifest.jsonl").read_text().splitlines()
    unseen = {row.split('"')[3] for row in rows if '"split": "test"' in row}
    angry, sad = ([c for c in clips if c.stem in unseen and c.stem[-2] == code] for code in "WT")
    verdict = dubjudge.compare(
        angry[0], angry[-1], sad[-1], source_language="de", target_language="de"
    )
    assert verdict.dimensions.emotion.winner == "A"
    assert "flat" in kinds(verdict.candidates.b)


def test_a_reading_on_one_note_is_flat(keys):
    def whole(samples, reference=None):
        speech = (Span(0, len(samples) / keys.rate_hz),)
        return CleanTake(samples, keys.rate_hz, speech, reference=reference)

    take = whole(keys.b, whole(keys.reference))
    flatten = next(recipe for recipe in RECIPES if recipe.kind == "flat")
    verdict = keys.compare(flatten.apply(take, 1.0, np.random.default_rng(0)).samples, keys.b)
    assert "flat" in kinds(verdict.candidates.a)
    assert verdict.dimensions.emotion.winner == "B"
