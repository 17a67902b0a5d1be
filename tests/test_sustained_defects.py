import json

import numpy as np
import pytest
import soundfile
from scipy import signal

from dubjudge.audio.clip import Clip
from dubjudge.audio.resample import resample
from dubjudge.core.spans import Span
from dubjudge.evidence.artifacts.defect import MAX_STRENGTH, NOTICEABLE, PLAIN
from dubjudge.evidence.artifacts.sustained import find_sustained_defects
from dubjudge.evidence.sound import prepare_sound
from dubjudge.faults.recipe import CleanTake
from dubjudge.faults.sustained import RECIPES

KINDS = ("hum", "noise", "reverb", "band_limited", "synthetic")
RATE_HZ = 16_000
BY_NAME = {recipe.name: recipe for recipe in RECIPES}


def defects(samples, rate_hz=RATE_HZ):
    return find_sustained_defects(prepare_sound(Clip(samples.astype(np.float32), rate_hz)))


def strengths(samples, rate_hz=RATE_HZ):
    found = defects(samples, rate_hz)
    return {k: max((d.strength for d in found if d.kind == k), default=0.0) for k in KINDS}


def excess(samples, over, rate_hz=RATE_HZ):
    ours, theirs = strengths(samples, rate_hz), strengths(over, rate_hz)
    return {kind: ours[kind] - theirs[kind] for kind in KINDS}


def faulty(name, samples, strength=0.6, rate_hz=RATE_HZ):
    take = CleanTake(samples, rate_hz, (Span(0.2, len(samples) / rate_hz - 0.2),))
    return BY_NAME[name].apply(take, strength, np.random.default_rng(1))


@pytest.fixture(scope="module")
def speech(example_clips):
    samples, rate_hz = soundfile.read(example_clips / "keys.b.es.flac", dtype="float32")
    return resample(samples, rate_hz, RATE_HZ)


@pytest.fixture(scope="module")
def full_band(speech):
    """The speech at 48 kHz, with its top octave mirrored into the two above."""
    top = signal.sosfilt(signal.butter(6, 4000, "high", fs=RATE_HZ, output="sos"), speech)
    images = np.zeros(3 * len(speech))
    images[::3] = top
    return (resample(speech, RATE_HZ, 48_000) + 0.7 * images).astype(np.float32)


def test_clean_synthetic_speech_has_no_defect(example_clips):
    for path in sorted(example_clips.glob("*.flac")):
        found = strengths(*soundfile.read(path, dtype="float32"))
        assert found.pop("band_limited") < 0.7, path.name
        assert max(found.values()) < NOTICEABLE, path.name


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.name)
def test_each_fault_is_plain_and_has_one_kind(recipe, speech):
    found = excess(faulty(recipe.name, speech).samples, speech)
    assert found.pop(recipe.kind) >= PLAIN
    if recipe.name.startswith("starved"):
        del found["band_limited"]  # a starved codec does drop the top
    assert max(found.values()) < NOTICEABLE


@pytest.mark.parametrize("name", ["mains_hum", "pink_noise", "damped_hall", "echo", "low_rate"])
def test_strength_rises_with_the_fault(name, speech):
    kind = BY_NAME[name].kind
    mild, middling, gross = (strengths(faulty(name, speech, s).samples)[kind] for s in (0, 0.5, 1))
    assert mild < middling < gross <= MAX_STRENGTH


@pytest.mark.parametrize("name", ["passing_hum", "noise_burst"])
def test_a_fault_in_one_stretch_is_placed(name, speech):
    take = faulty(name, speech)
    sound = prepare_sound(Clip(take.samples, RATE_HZ))
    worst = max(find_sustained_defects(sound), key=lambda defect: defect.strength)
    assert worst.span.shifted(sound.offset_s) == pytest.approx(take.spans[0], abs=0.2)


@pytest.mark.parametrize("name", ["buzz", "white_noise", "diffuse_room", "telephone", "robot"])
def test_gain_and_a_little_speed_hardly_matter(name, speech):
    samples = faulty(name, speech).samples
    quiet = np.round(samples * 0.1 * 32768) / 32768
    assert strengths(quiet) == pytest.approx(strengths(samples), abs=0.15, rel=0.1)
    faster = signal.resample_poly(samples, 100, 103)
    assert strengths(faster) == pytest.approx(strengths(samples), abs=0.3)


def test_other_faults_are_left_to_their_detectors(speech):
    middle, limit = len(speech) // 3, np.abs(speech).max() / 6
    clicked, dropped = speech.copy(), speech.copy()
    clicked[::7001] = 0.95
    dropped[middle : middle + 2400] = 0
    paused = np.insert(speech, middle, np.zeros(RATE_HZ))
    stuttered = np.insert(speech, middle, np.tile(speech[middle : middle + 2400], 3))
    for samples in (np.clip(speech, -limit, limit), clicked, dropped, paused, stuttered):
        assert max(excess(samples, speech).values()) < NOTICEABLE


def test_hum_is_given_its_frequency(speech):
    times_s = np.arange(len(speech)) / RATE_HZ
    hum = sum(np.sin(2 * np.pi * 59 * number * times_s) for number in (2, 3, 5))
    (found,) = [d for d in defects(speech + 0.003 * hum) if d.kind == "hum"]
    assert found.measurements["frequency_hz"] == pytest.approx(59, abs=0.3)


def test_a_low_held_vowel_is_not_hum(speech):
    times_s = np.arange(2 * RATE_HZ) / RATE_HZ
    cycles = np.cumsum(100 + 0.6 * np.sin(2 * np.pi * 1.3 * times_s) - 0.5 * times_s) / RATE_HZ
    vowel = sum(np.sin(2 * np.pi * number * cycles) / number for number in range(1, 30))
    assert strengths(np.r_[speech, vowel * speech.std()])["hum"] == 0


def test_bandwidth_follows_the_sample_rate_even_after_upsampling(full_band):
    assert strengths(full_band, 48_000)["band_limited"] == 0
    for rate_hz, least, most in ((16_000, 0.5, 0.7), (8000, 1.7, MAX_STRENGTH)):
        low = resample(full_band, 48_000, rate_hz)
        for found in (defects(low, rate_hz), defects(resample(low, rate_hz, 48_000), 48_000)):
            (limit,) = [d for d in found if d.strength >= NOTICEABLE]
            assert limit.kind == "band_limited"
            assert least <= limit.strength <= most
            assert limit.measurements["upper_edge_hz"] == pytest.approx(rate_hz / 2, rel=0.08)


@pytest.mark.parametrize("rate_hz", [44_100, 192_000])
def test_hiss_and_whine_above_8_khz_are_heard(full_band, rate_hz):
    clean = resample(full_band, 48_000, rate_hz)
    band = signal.butter(10, (9500, 18_000), "bandpass", fs=rate_hz, output="sos")
    hiss = signal.sosfilt(band, np.random.default_rng(0).standard_normal(len(clean)))
    whine = np.sin(2 * np.pi * 12_000 * np.arange(len(clean)) / rate_hz)
    for kind, added in (("noise", hiss), ("hum", whine)):
        found = excess(clean + added * 0.1 * clean.std() / added.std(), clean, rate_hz)
        assert found.pop(kind) >= PLAIN
        assert max(found.values()) < NOTICEABLE


def test_a_bright_voice_is_no_hiss(full_band):
    band = signal.butter(10, (9500, 18_000), "bandpass", fs=48_000, output="sos")
    top = signal.sosfilt(band, np.random.default_rng(0).standard_normal(len(full_band)))
    top *= 10 ** (0.4 * np.sin(2 * np.pi * 4 * np.arange(len(top)) / 48_000))  # with each syllable
    bright = full_band + top * 0.3 * full_band.std() / top.std()
    assert excess(bright, full_band, 48_000)["noise"] < NOTICEABLE


def test_hum_through_a_long_take_is_one_defect(speech):
    long = faulty("mains_hum", np.resize(speech, 65 * RATE_HZ)).samples
    (hum,) = [d for d in defects(long) if d.kind == "hum"]
    assert hum.span == pytest.approx((0, 65), abs=0.01)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("count", [1, 50, 4000, 5000, 20_000])
def test_scraps_and_constants_give_sane_results(count):
    noise = np.random.default_rng(0).standard_normal(count) / 10
    for samples in (np.zeros(count), np.full(count, 0.3), noise):
        for defect in defects(samples):
            assert 0 < defect.strength <= MAX_STRENGTH
            assert 0 <= defect.span.start_s <= defect.span.end_s <= count / RATE_HZ
            assert np.isfinite(list(defect.measurements.values())).all()


def test_real_dubs_rarely_exceed_their_references(shared_data):
    folder = shared_data / "lines"
    rows = map(json.loads, (folder / "manifest.jsonl").read_text(encoding="utf-8").splitlines())
    worst = [
        max(excess(*(soundfile.read(folder / row[key])[0] for key in ("a", "reference"))).values())
        for row in [row for row in rows if row["split"] == "test"][::3]
    ]
    assert sum(each >= NOTICEABLE for each in worst) <= 2
    # A few of the Dutch lines lack their top where the Czech ones have it.
    assert sum(each >= PLAIN for each in worst) <= 1
