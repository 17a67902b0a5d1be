"""Speaker, timing and artifacts, through the whole judge."""

import numpy as np
import pytest

from tests.acoustic.sounds import in_a_hall, kinds, laugh, only, silence, telephone


def test_the_rushed_take_with_a_click_loses(keys):
    verdict = keys.compare(keys.a, keys.b)
    winners = {name: each.winner for name, each in verdict.dimensions.items()}
    assert (winners["timing"], winners["artifacts"], winners["content"]) == ("B", "B", "tie")
    assert (verdict.candidates.a.status, verdict.candidates.b.status) == ("review", "pass")
    assert {"rushed", "missing_pause"} <= kinds(verdict.candidates.a)
    planted = next(span for span in keys.spans if span["kind"] == "click")
    assert only(verdict.candidates.a, "click").start_s == pytest.approx(
        planted["start_s"], abs=0.02
    )
    assert 'after "the keys"' in verdict.anchor.pacing
    assert verdict.dimensions.timing.b.startswith("Keeps both pauses")


def test_check_agrees_with_compare(keys):
    assessment, verdict = keys.check(keys.a), keys.compare(keys.a, keys.b)
    assert assessment.findings == verdict.candidates.a.findings
    assert assessment.observations.timing == verdict.dimensions.timing.a


def test_languages_and_scripts_are_optional(keys):
    verdict = keys.compare(keys.a, keys.b, **dict.fromkeys(keys.options))
    assert (verdict.overall.winner, verdict.candidates.b.status) == ("B", "pass")


def test_a_pause_inside_a_phrase_is_placed(keys):
    at = round(1.0 * keys.rate_hz)
    broken = np.concatenate([keys.b[:at], silence(0.9, keys.rate_hz), keys.b[at:]])
    finding = only(keys.check(broken), "added_pause")
    assert (finding.start_s, finding.end_s) == pytest.approx((1.0, 1.9), abs=0.15)
    assert finding.severity == "major"


def test_a_late_start_counts_only_on_a_shared_clock(keys):
    late = np.concatenate([silence(0.8, keys.rate_hz), keys.b])
    assert keys.compare(late, keys.b).dimensions.timing.winner == "tie"
    verdict = keys.compare(late, keys.b, synced=True)
    assert verdict.dimensions.timing.winner == "B"
    assert only(verdict.candidates.a, "late_start").evidence["offset_s"] == pytest.approx(
        0.8, abs=0.1
    )


def test_a_line_too_short_for_a_voice_is_unknown(keys):
    reference, a, b = (
        clip[: round(0.8 * keys.rate_hz)] for clip in (keys.reference, keys.a, keys.b)
    )
    speaker = keys.compare(a, b, reference, source_text=None, target_text=None).dimensions.speaker
    assert (speaker.winner, speaker.probabilities) == ("unknown", None)
    assert "too little" in speaker.a


def test_a_narrowband_take_is_band_limited_and_not_another_speaker(keys):
    verdict = keys.compare(telephone(keys.b, keys.rate_hz), keys.b)
    assert kinds(verdict.candidates.a) - kinds(verdict.candidates.b) == {"band_limited"}
    assert verdict.dimensions.artifacts.winner == "B"
    assert verdict.dimensions.speaker.winner in ("tie", "unknown")


@pytest.mark.parametrize(("effect", "kind"), [(telephone, "band_limited"), (in_a_hall, "reverb")])
def test_an_effect_that_the_reference_has_too_is_no_defect(keys, effect, kind):
    treated = effect(keys.b, keys.rate_hz)
    assert kind in kinds(keys.check(treated))
    assert kind not in kinds(keys.check(treated, effect(keys.reference, keys.rate_hz)))


def test_a_laugh_is_a_defect_unless_the_reference_laughs(keys):
    def laughing(clip):
        return np.concatenate(
            [clip, laugh(keys.rate_hz, np.abs(clip).max()), silence(0.3, keys.rate_hz)]
        )

    finding = only(keys.check(laughing(keys.b)), "vocalization")
    assert finding.start_s == pytest.approx(len(keys.b) / keys.rate_hz, abs=0.2)
    assert "vocalization" not in kinds(keys.check(laughing(keys.b), laughing(keys.reference)))
