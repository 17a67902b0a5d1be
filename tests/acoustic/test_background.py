"""Speech over a background that the other side does not share."""

import numpy as np
import pytest

from dubjudge.audio.clip import Clip
from dubjudge.audio.frames import mask_of
from dubjudge.core.spans import Span, gaps_between, total_s
from dubjudge.evidence.activity import find_dry_speech
from dubjudge.evidence.sound import prepare_sound
from dubjudge.evidence.survey import Survey, measure_frames
from dubjudge.programme.surveyed import STEADY_WITHIN_DB
from tests.acoustic.sounds import in_a_hall, kinds, silence, whispered
from tests.programme.episode import RATE_HZ, samples_of

LINES = ("keys.en", "euros.es", "train.b.ja", "keys.b.es", "euros.en", "train.en")


def tune(length, rate_hz=RATE_HZ):
    """Plucked notes over a held chord. Its level moves as much as a voice's."""
    times_s = np.arange(length) / rate_hz
    steps = np.random.default_rng(0).choice([0, 2, 4, 7, 9, 12], length // rate_hz * 3 + 3)
    pitch_hz = 330 * 2 ** (steps[(times_s * 3).astype(int)] / 12)
    notes = sum(np.sin(2 * np.pi * n * pitch_hz * times_s) / n for n in range(1, 7))
    chord = sum(np.sin(2 * np.pi * hz * times_s) for hz in (165, 208, 247))
    return notes * np.exp(-7 * (times_s % (1 / 3))) + 0.15 * chord


def hiss(length):
    return np.random.default_rng(0).normal(size=length)


def over(bed, speech, under_db):
    return (speech + bed / bed.std() * speech.std() * 10 ** (-under_db / 20)).astype(np.float32)


def speech_in(samples):
    sound = prepare_sound(Clip(samples, RATE_HZ))
    return [span.shifted(sound.offset_s) for span in sound.speech]


def survey_of(samples):
    return Survey(measure_frames([samples], RATE_HZ))


def misplaced_share(found, truth):
    one, other = (mask_of(spans, 10_000, 0.01) for spans in (found, truth))
    return (one != other).sum() / other.sum()


def has_gaps_of(found, truth):
    gaps = [gap for gap in gaps_between(truth) if gap.duration_s >= 0.3]
    return bool(gaps) and all(
        sum(map(gap.overlap_s, gaps_between(found))) > gap.duration_s / 2 for gap in gaps
    )


@pytest.fixture(scope="module")
def exchange():
    """Half a minute of lines that follow each other at once, and their speech."""
    parts = []
    for line in map(samples_of, LINES):
        end = round(speech_in(line)[-1].end_s * RATE_HZ)
        parts += [line[:end], silence(0.32, RATE_HZ)]
    samples = np.concatenate(parts)
    return samples, survey_of(samples).speech


@pytest.mark.parametrize("bed", [tune, hiss])
@pytest.mark.parametrize("name", LINES[:3])
def test_a_lines_edges_and_pauses_are_found_over_a_background(name, bed):
    dry = np.pad(samples_of(name), RATE_HZ // 2)
    found, truth = speech_in(over(bed(len(dry)), dry, 8)), speech_in(dry)
    assert misplaced_share(found, truth) < 0.12
    assert found[0].start_s == pytest.approx(truth[0].start_s, abs=0.1)
    assert has_gaps_of(found, truth) or not has_gaps_of(truth, truth)


@pytest.mark.parametrize("treated", [lambda samples, _: samples, in_a_hall, whispered])
@pytest.mark.parametrize("name", LINES[:3])
def test_a_line_with_no_background_is_placed_by_its_level_alone(name, treated):
    sound = prepare_sound(Clip(treated(samples_of(name), RATE_HZ), RATE_HZ))
    assert (sound.speech, sound.speech_bounds) == (find_dry_speech(sound.samples_16k), None)


def test_a_whisper_over_music_is_still_speech():
    dry = np.pad(whispered(samples_of("keys.en"), RATE_HZ), RATE_HZ // 2)
    assert total_s(speech_in(over(tune(len(dry)), dry, 12))) > 0.8 * total_s(speech_in(dry))


def test_a_dry_dub_is_timed_against_a_reference_with_music(keys):
    dry = np.pad(keys.reference, keys.rate_hz // 2)
    verdict = keys.compare(keys.a, keys.b, over(tune(len(dry), keys.rate_hz), dry, 6))
    assert verdict.dimensions.timing.winner == "B"
    assert verdict.dimensions.timing.b.startswith("Keeps both pauses")
    assert "rushed" in kinds(verdict.candidates.a)
    assert not [f for f in verdict.candidates.b.findings if f.dimension == "timing"]


def test_no_pause_is_ruled_out_over_music(keys):
    dry = np.pad(keys.a, keys.rate_hz // 2)
    mix = over(tune(len(dry), keys.rate_hz), dry, 6)
    assessment = keys.check(keys.b, mix, source_language="es", source_text=None)
    assert "may hide one" in assessment.anchor.pacing


def test_speech_that_a_background_drowns_is_not_timed(keys):
    dry = np.pad(keys.reference, keys.rate_hz // 2)
    assessment = keys.check(keys.b, over(hiss(len(dry)), dry, -12))
    assert assessment.scores.timing is None
    assert "sound under the reference" in assessment.observations.timing
    assert assessment.anchor.pacing.startswith("Not assessed")


@pytest.mark.parametrize("under_db", [10, 25, 35])
def test_quick_exchanges_over_music_keep_their_gaps(exchange, under_db):
    dry, truth = exchange
    found = survey_of(over(tune(len(dry)), dry, under_db)).speech
    assert has_gaps_of(found, truth)
    assert misplaced_share(found, truth) < 0.08


@pytest.mark.parametrize("bed", [tune, hiss])
def test_the_background_is_measured_where_the_dialogue_never_stops(exchange, bed):
    dry, _ = exchange
    mix = over(bed(len(dry)), dry, 12)
    true_dbfs = np.median(measure_frames([mix - dry], RATE_HZ).levels_dbfs)
    for side in survey_of(mix).backgrounds(Span(12, 15)):
        assert side.level_dbfs == pytest.approx(true_dbfs, abs=5)


def test_hiss_under_dense_dialogue_is_still_known_to_be_steady(exchange):
    dry = np.pad(exchange[0], (2 * RATE_HZ, 0))
    for side in survey_of(over(hiss(len(dry)), dry, 12)).backgrounds(Span(14, 17)):
        assert side.ceiling_dbfs - side.level_dbfs < STEADY_WITHIN_DB


def test_a_dense_stem_has_no_background(exchange):
    survey = survey_of(exchange[0])
    assert max(survey.backgrounds(Span(12, 15))).ceiling_dbfs < survey.speech_level_dbfs - 50
