"""Efforts, single words, and lines that were stretched or have no slot."""

import numpy as np
import pytest

from dubjudge.evidence.text.directions import parse_script
from dubjudge.evidence.text.efforts import names_effort, without_held_sounds
from dubjudge.faults.timing import change_tempo
from tests.acoustic.sounds import kinds, laugh, only, silence

LAUGHS = {"source_text": "(laughs)", "target_text": "(ríe)"}


@pytest.fixture(scope="module")
def laughter(keys):
    return np.pad(laugh(keys.rate_hz, 0.3), keys.rate_hz // 5)


def test_a_laugh_may_be_kept_and_is_not_judged_as_speech(keys, laughter):
    kept = keys.check(laughter, laughter, **LAUGHS)
    assert (kept.status, kept.findings) == ("pass", ())
    assert {kept.scores.speaker, kept.scores.emotion, kept.scores.pronunciation} == {None}


def test_an_effort_must_be_there_on_time_and_wordless(keys, laughter):
    def check(dub):
        return keys.check(dub, laughter, synced=True, **LAUGHS)

    assert kinds(check(silence(1, keys.rate_hz))) == {"silent"}
    assert "late_start" in kinds(check(np.pad(laughter, (keys.rate_hz, 0))))
    assert only(check(keys.b), "added_words").severity == "major"


def test_a_direction_does_not_let_the_original_line_through(keys):
    assert "source_leak" in kinds(keys.check(keys.reference, **LAUGHS))


def test_a_take_stretched_into_its_slot_drags_and_loses_to_a_short_one(keys):
    """A game has no slot, so the short take passes there. The stretched one is wrong anywhere."""
    short = keys.b[: round(1.75 * keys.rate_hz)]
    stretched = change_tempo(short, keys.rate_hz, 0.5)
    texts = {"target_text": "Prometiste dejarme las llaves."}
    verdict = keys.compare(stretched, short, **texts)
    assert only(verdict.candidates.a, "dragged").severity == "major"
    assert "too_short" in kinds(verdict.candidates.b)
    assert verdict.dimensions.timing.winner == "B"
    in_game = keys.compare(stretched, short, profile="game", **texts).candidates
    assert "dragged" in kinds(in_game.a)
    assert not [f for f in in_game.b.findings if f.dimension == "timing"]


def test_an_abrupt_start_is_major_only_if_it_costs_a_sound(keys):
    def starts(at_s):
        return only(keys.check(keys.b[round(at_s * keys.rate_hz) :]), "cut_off").severity

    vowel_s = np.argmax(np.abs(keys.b) > 0.3 * np.abs(keys.b).max()) / keys.rate_hz
    assert (starts(vowel_s), starts(vowel_s + 0.3)) == ("minor", "major")


def test_a_place_is_quoted_in_whole_words_of_one_phrase(keys):
    observation = keys.check(keys.a).observations.timing
    assert 'pauses after "the keys" and between "why" and "the door"' in observation


@pytest.mark.parametrize(
    ("direction", "is_named"),
    [("[pain grunt]", True), ("(Stöhnt)", True), ("（悲鳴）", True), ("[door slams]", False)],
)
def test_a_direction_may_name_an_effort(direction, is_named):
    [tag] = parse_script(direction).tags
    assert names_effort(tag) == is_named


def test_a_held_sound_is_spelled_once():
    assert without_held_sounds("Nooooo! ALL THIIIISSS?") == "No! ALL THIS?"
    assert without_held_sounds("Schifffahrt III, 10000, Aaaah") == "Schifffahrt III, 10000, Aaaah"
