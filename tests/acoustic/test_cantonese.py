"""The default recogniser has no Cantonese, so a take need only be heard as Chinese."""

from pathlib import Path

import dubjudge
from dubjudge.formats.cues.languages import Languages, pick_target
from dubjudge.models.recogniser import RecogniserSettings

TAKE = (Path(__file__).parent / "slips" / "polyphone.ogg").read_bytes()
CANTONESE = {"target_language": "zh-HK", "target_text": "你應承過將啲鎖匙留低畀我㗎。"}


def of_words(assessment):
    """Kinds and severities, without the timing, which these takes of other lines get wrong."""
    return [
        (finding.kind, finding.severity)
        for finding in assessment.findings
        if finding.dimension in ("content", "pronunciation", None)
    ]


def test_without_a_model_for_it_the_words_are_left_to_a_listener(keys):
    assessment = keys.check(TAKE, **CANTONESE)

    assert of_words(assessment) == [("unassessed", "major")]
    assert any("Cantonese, which needs --quality best" in f.message for f in assessment.findings)
    assert assessment.scores.content is assessment.scores.pronunciation is None


def test_the_source_s_own_recording_still_fails(keys):
    assert of_words(keys.check(keys.reference, **CANTONESE)) == [("source_leak", "critical")]


def test_with_a_model_for_it_other_words_are_reviewed_and_mandarin_is_no_other_language(
    keys, monkeypatch
):
    monkeypatch.setattr(RecogniserSettings, "knows", lambda *_: True)
    judge = dubjudge.AcousticJudge(cache=False)

    found = of_words(keys.check(TAKE, judge=judge, **CANTONESE))

    assert ("meaning", "major") in found
    assert not {"wrong_language", "unassessed", "critical"} & {x for pair in found for x in pair}


def test_only_the_best_quality_knows_it():
    known = [RecogniserSettings(quality).knows("yue") for quality in ("fast", "standard", "best")]
    assert known == [False, False, True]


def test_text_from_hong_kong_serves_either_dub():
    for target in ("yue", "zh", "zh-HK"):
        assert pick_target(["en", "zh-HK"], Languages("en", target)) == "zh-HK"
    assert pick_target(["zh", "yue"], Languages("zh", "yue")) == "yue"
