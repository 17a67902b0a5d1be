import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dubjudge.audio.decode import load_clip
from tests.inputs.media import RATE, pcm_file, syllables

VOICE = syllables()
TIME = np.arange(len(VOICE)) / RATE
SILENCE = np.zeros_like(VOICE)
NOISE = np.random.default_rng(0).normal(0, 0.2, len(VOICE))
TONE = 0.5 * np.sin(2 * np.pi * 1000 * TIME)
BOOMS = 0.9 * np.sin(2 * np.pi * 55 * TIME) * np.sin(2 * np.pi * 2 * TIME) ** 2


def downmix(*channels):
    return load_clip(pcm_file(np.stack(channels, axis=1), subtype="FLOAT")).samples


@pytest.mark.parametrize("copies", [2, 3, 6])
def test_copies_stay_identical_to_the_mono(copies):
    clipped = np.clip(VOICE * 9, -0.7, 0.7)
    assert_array_equal(downmix(*[clipped] * copies), clipped)


def test_opposite_polarity_does_not_cancel():
    assert_array_equal(downmix(VOICE, -VOICE), VOICE)
    assert_allclose(downmix(VOICE, -0.5 * VOICE + NOISE / 1000), 0.75 * VOICE, atol=1e-3)


@pytest.mark.parametrize("gain", [1, 0.1])
@pytest.mark.parametrize(
    "other",
    [SILENCE, SILENCE + 0.3, NOISE, TONE, TONE * (abs(TIME - 1) < 0.31), BOOMS],
    ids=["silence", "offset", "noise", "tone", "tone burst", "booms"],
)
def test_speech_on_one_side_is_taken_alone(other, gain):
    assert_array_equal(downmix(VOICE * gain, other), VOICE * gain)
    assert_array_equal(downmix(other, VOICE * gain), VOICE * gain)


@pytest.mark.parametrize(
    "order", ["L R C LFE Ls Rs", "L C R Ls Rs LFE", "L R LFE C Ls Rs"], ids=str
)
def test_six_tracks_in_any_order(order):
    chord = sum(0.05 * np.sin(2 * np.pi * hz * TIME) for hz in (330, 415, 494))
    tracks = {"L": chord, "R": chord, "C": VOICE, "LFE": BOOMS, "Ls": NOISE / 9, "Rs": SILENCE}
    assert_array_equal(downmix(*(tracks[name] for name in order.split())), VOICE)


def test_two_speakers_on_their_own_tracks_are_both_kept():
    other = 0.4 * syllables(pitch_hz=210, phase=np.pi)
    assert_allclose(downmix(VOICE, SILENCE, other), (VOICE + other) / 2, atol=1e-6)


def test_a_click_on_one_side_survives():
    clicked = VOICE.copy()
    clicked[12_000] += 0.8
    assert downmix(VOICE, clicked)[12_000] == pytest.approx(0.4)


def test_audio_without_speech_is_not_silenced():
    assert not downmix(SILENCE, SILENCE).any()
    assert_allclose(downmix(SILENCE, TONE), TONE, atol=1e-6)
    assert len(downmix(VOICE[:3], VOICE[:3])) == 3


def test_an_overdriven_lfe_stays_out():
    assert_array_equal(downmix(np.tanh(3 * BOOMS), VOICE), VOICE)


def test_real_speech_is_kept_beside_louder_noise_or_music(example_clips):
    speech = load_clip(example_clips / "keys.en.flac")
    voice, time = speech.samples / 8, np.arange(len(speech.samples)) / speech.rate_hz
    notes = np.sin(2 * np.pi * 330 * (1 + (time * 3).astype(int) % 4 / 2) * time)
    music = notes * np.exp(-9 * (time % (1 / 3)))
    noise = np.random.default_rng(0).normal(size=len(voice))

    def beside(other):
        louder = 5 * voice.std() * other / other.std()
        return load_clip((np.stack([louder, voice]), speech.rate_hz)).samples, louder

    assert_array_equal(beside(noise)[0], voice)
    mono, louder = beside(music)
    assert_allclose(mono, (voice + louder) / 2, atol=1e-6)
