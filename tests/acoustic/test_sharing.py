"""Single clips that share sound with their reference: its voice, or its bed."""

import numpy as np
import pytest

from dubjudge.audio.clip import Clip
from dubjudge.core.spans import Span
from dubjudge.evidence.sharing import find_sharing
from dubjudge.evidence.text.efforts import is_effort
from tests.programme.test_mixes import bed


def over(dub, original, under_db, late=0):
    padded = np.pad(original, (late, len(dub)))[: len(dub)]
    return dub + padded * np.float32(dub.std() / original.std() * 10 ** (-under_db / 20))


def leaks(candidate):
    return [finding for finding in candidate.findings if finding.kind == "source_leak"]


@pytest.mark.parametrize(("under_db", "late", "sign"), [(6, 0, 1), (18, 0, -1), (18, 777, 1)])
def test_the_original_is_found_at_its_level_whatever_its_delay(keys, under_db, late, sign):
    reference = Clip(keys.reference, keys.rate_hz)
    dub = Clip(over(keys.b, sign * keys.reference, under_db, late), keys.rate_hz)

    found = find_sharing(reference, dub, [Span(0, reference.duration_s)])

    gain_db = found.leak.level_dbfs - 20 * np.log10(keys.b.std())
    assert found.delay_s == pytest.approx(late / keys.rate_hz, abs=1e-3)
    assert gain_db == pytest.approx(4 - under_db, abs=4)


def test_two_performances_share_nothing(keys):
    reference, dub = (Clip(each, keys.rate_hz) for each in (keys.reference, keys.b))

    assert find_sharing(reference, dub, [Span(0, reference.duration_s)]).delay_s is None


def test_the_original_under_a_dub_loses_and_earns_no_speaker_score(keys):
    verdict = keys.compare(over(keys.b, keys.reference, 9), keys.b)

    [found] = leaks(verdict.candidates.a)
    assert "under the dub" in found.message and verdict.candidates.a.status == "review"
    assert verdict.overall.winner == "B" and verdict.candidates.a.scores.speaker is None


def test_nor_does_a_copy_at_another_speed(keys):
    assessment = keys.check((keys.reference, round(keys.rate_hz * 1.02)))

    assert leaks(assessment) and assessment.scores.speaker is None


def test_a_voice_over_may_keep_it_ducked(keys):
    assessment = keys.check(over(keys.b, keys.reference, 9), profile="voice-over")

    assert assessment.status == "pass" and not leaks(assessment)


def test_the_end_of_the_original_after_a_dub_is_placed(keys):
    spoken = keys.reference[: np.flatnonzero(np.abs(keys.reference) > 0.02)[-1]]

    [found] = leaks(keys.check(np.concatenate([keys.b, spoken[-keys.rate_hz :]])))

    assert "after the dub" in found.message
    assert found.start_s == pytest.approx(len(keys.b) / keys.rate_hz, abs=0.4)


def test_two_mixes_are_judged_without_their_bed(keys):
    reference, dub = (each + 3 * bed()[: len(each)] for each in (keys.reference, keys.b))

    assessment = keys.check(dub, reference)

    assert assessment.status == "pass" and "no pauses" not in assessment.anchor.pacing


@pytest.mark.parametrize(
    "text", ["Ha ha ha!", "Aaaah!", "Jajaja", "Ugh.", "Hmm", "哈哈哈", "Argh!"]
)
def test_an_effort_may_be_kept_from_the_original(text):
    assert is_effort(text)


@pytest.mark.parametrize("text", ["No.", "Ja.", "Oui", "Ha, got you!", "はい", "Hey!", "Hi", "He"])
def test_a_word_may_not(text):
    assert not is_effort(text)
