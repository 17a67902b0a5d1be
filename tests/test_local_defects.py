"""The located detectors, on faults made here and by the recipes."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile

from dubjudge.audio.clip import Clip
from dubjudge.audio.resample import resample
from dubjudge.core.spans import Span
from dubjudge.evidence.artifacts.defect import NOTICEABLE, PLAIN
from dubjudge.evidence.artifacts.local import find_local_defects
from dubjudge.evidence.sound import prepare_sound
from dubjudge.faults.local import RECIPES, pick_sounding
from dubjudge.faults.recipe import CleanTake, UnsuitableTakeError
from scripts.local_trials import DECOYS, make_trial


def sound_of(samples, rate_hz):
    return prepare_sound(Clip(np.asarray(samples, dtype=np.float32), rate_hz))


def heard(samples, rate_hz):
    """The noticeable defects, on the file's clock."""
    sound = sound_of(samples, rate_hz)
    return [
        replace(defect, span=defect.span.shifted(sound.offset_s))
        for defect in find_local_defects(sound)
        if defect.strength >= NOTICEABLE
    ]


def at_rate(take, rate_hz):
    return replace(take, samples=resample(take.samples, take.rate_hz, rate_hz), rate_hz=rate_hz)


def name_of(recipe):
    return f"{recipe.kind}-{recipe.name}"


@pytest.fixture(scope="module")
def take(example_clips):
    samples, rate_hz = soundfile.read(example_clips / "keys.b.es.flac", dtype="float32")
    sound = sound_of(samples, rate_hz)
    return CleanTake(samples, rate_hz, tuple(s.shifted(sound.offset_s) for s in sound.speech))


@pytest.mark.parametrize("name", ["keys.en", "keys.b.es", "euros.es", "train.en"])
def test_clean_speech_has_no_defect(example_clips, name):
    assert heard(*soundfile.read(example_clips / f"{name}.flac")) == []


# A late entry after room tone passes for a hard attack, so starts have their own test.
@pytest.mark.parametrize("recipe", [r for r in RECIPES if r.name != "late_entry"], ids=name_of)
def test_a_fault_is_named_alone_and_located(take, recipe):
    sound, spans = make_trial(take, recipe, 0.7, np.random.default_rng(3))
    defects = [d for d in find_local_defects(sound) if d.strength >= NOTICEABLE]
    assert {d.kind for d in defects} == {recipe.kind}
    assert max(d.strength for d in defects) >= PLAIN
    slack_s = 0.05 if recipe.kind == "click" else 0.2
    for span in spans:
        assert any(d.span == pytest.approx(span, abs=slack_s) for d in defects)


@pytest.mark.parametrize("recipe", DECOYS, ids=name_of)
def test_other_changes_are_left_alone(take, recipe):
    sound, _ = make_trial(take, recipe, 0.6, np.random.default_rng(3))
    assert [d for d in find_local_defects(sound) if d.strength >= NOTICEABLE] == []


@pytest.mark.parametrize("rate_hz", [8000, 22_050, 44_100, 192_000])
def test_faults_are_found_at_any_rate_gain_and_padding(take, rate_hz):
    take = at_rate(take, rate_hz)
    start, end = pick_sounding(take, 0.08, np.random.default_rng(0), (0.1, 0.4))
    click = int((take.speech[-1].end_s - 0.4) * rate_hz)
    samples = take.samples.copy()
    samples[start:end] = 0
    samples[click : click + rate_hz // 4000] += np.abs(samples).max()
    dropout, tick = heard(np.pad(0.05 * samples, 2 * rate_hz), rate_hz)
    assert (dropout.kind, tick.kind) == ("dropout", "click")
    assert dropout.span == pytest.approx((2 + start / rate_hz, 2 + end / rate_hz), abs=0.01)
    assert tick.span.start_s == pytest.approx(2 + click / rate_hz, abs=0.005)


def test_a_click_wholly_above_the_speech_band_counts(take):
    samples = at_rate(take, 48_000).samples.copy()
    ping = np.hanning(96) * np.sin(2 * np.pi * 14_000 * np.arange(96) / 48_000)
    samples[48_000:48_096] += 0.3 * ping
    (click,) = heard(samples, 48_000)
    assert click.kind == "click"
    assert click.strength >= PLAIN
    assert click.span.start_s == pytest.approx(1.0, abs=0.005)


def test_a_file_that_starts_mid_vowel_is_cut_off(take):
    start, _ = pick_sounding(take, 0.05, np.random.default_rng(0), (0.1, 0.4), under_db=3)
    (cut,) = heard(take.samples[start:], take.rate_hz)
    assert cut.kind == "cut_off"
    assert cut.span == pytest.approx((0, 0.05), abs=0.01)


def test_a_word_said_twice_is_no_copy(take):
    start, end = pick_sounding(take, 0.4, np.random.default_rng(0))
    word = take.samples[start:end]
    for again, is_copy in ((word, True), (resample(word, 100, 104), False)):
        defects = heard(np.insert(take.samples, end, again), take.rate_hz)
        assert any(d.kind == "repeated_words" for d in defects) == is_copy


@pytest.mark.parametrize("harmonics", [1, 12])
def test_a_held_note_is_no_fault(harmonics):
    times_s = np.arange(32_000) / 16_000
    note = sum(np.sin(2 * np.pi * 220 * k * times_s + k * k) / k for k in range(1, harmonics + 1))
    swell = np.minimum(1, np.minimum(times_s, 2 - times_s) / 0.2) ** 2
    assert heard(0.1 * note * swell, 16_000) == []


@pytest.mark.parametrize("count", [0, 1, 100, 1601, 2500])
def test_scraps_of_sound_raise_nothing(count):
    for samples in (np.full(count, 0.1), np.random.default_rng(0).normal(0, 0.1, count)):
        sound = sound_of(np.pad(samples, 800), 16_000)
        for defect in find_local_defects(sound):
            assert 0 <= defect.span.start_s < defect.span.end_s <= sound.duration_s


@pytest.mark.parametrize("recipe", RECIPES, ids=name_of)
def test_recipes_are_seeded_and_leave_the_take_as_it_was(take, recipe):
    before = take.samples.copy()
    first, second = (recipe.apply(take, 0.5, np.random.default_rng(1)) for _ in range(2))
    assert np.array_equal(first.samples, second.samples)
    assert first.samples.dtype == np.float32
    assert np.array_equal(take.samples, before)
    with pytest.raises(UnsuitableTakeError):
        recipe.apply(replace(take, speech=()), 0.5, np.random.default_rng(1))


def test_a_repeated_word_is_one_of_the_given_words(take):
    recipe = next(r for r in RECIPES if r.name == "word")
    faulty = recipe.apply(replace(take, words=(Span(0.5, 0.9),)), 0.0, np.random.default_rng(0))
    assert faulty.spans[0] == pytest.approx((0.9, 1.3))
