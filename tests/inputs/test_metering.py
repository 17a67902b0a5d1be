"""The levels and tolerances are those of EBU Tech 3341's synthetic cases."""

import numpy as np
import pytest

from dubjudge.core.spans import Span
from tests.inputs.media import RATE, syllables
from tests.inputs.programmes import opened, tone, wav


def stereo(folder, samples, rate=RATE):
    return opened(wav(folder, samples, samples, rate=rate)).metering


@pytest.mark.parametrize("rate", [11_025, 16_000, 44_100, 48_000, 96_000])
def test_a_stereo_tone_reads_its_level(tmp_path, rate):
    metering = stereo(tmp_path, tone(5, -23, rate=rate), rate)
    assert metering.integrated_lufs() == pytest.approx(-23, abs=0.1)


@pytest.mark.parametrize(
    "steps",
    [
        [(10, -72), (10, -36), (60, -23), (10, -36), (10, -72)],
        [(20, -26), (20.1, -20), (20, -26)],
    ],
)
def test_quiet_stretches_are_gated(tmp_path, steps):
    samples = np.concatenate([tone(*step) for step in steps])
    assert stereo(tmp_path, samples).integrated_lufs() == pytest.approx(-23, abs=0.1)


def test_surrounds_weigh_more_and_the_lfe_nothing(tmp_path):
    channels = [tone(3, dbfs) for dbfs in (-28, -28, -24, -6, -30, -30)]
    metering = opened(wav(tmp_path, *channels, container="WAVEX")).metering
    assert metering.integrated_lufs() == pytest.approx(-23, abs=0.1)
    assert metering.true_peak_dbtp == pytest.approx(-6, abs=0.05)


@pytest.mark.parametrize("hz", [30, 100, 2000, 10_000])
def test_the_weighting_follows_the_standard_s_table(tmp_path, hz):
    z = np.exp(2j * np.pi * hz / RATE)
    shelf = np.polyval([1.53512485958697, -2.69169618940638, 1.19839281085285], z)
    shelf /= np.polyval([1, -1.69065929318241, 0.73248077421585], z)
    high_pass = (z - 1) ** 2 / np.polyval([1, -1.99004745483398, 0.99007225036621], z)
    expected = -20.691 + 20 * np.log10(abs(shelf * high_pass))
    assert stereo(tmp_path, tone(5, -20, hz)).integrated_lufs() == pytest.approx(expected, abs=0.02)


def test_loudness_within_spans(tmp_path):
    metering = stereo(tmp_path, np.concatenate([tone(5, -15), tone(5, -27)]))
    assert metering.integrated_lufs([Span(5.3, 10)]) == pytest.approx(-27, abs=0.1)
    assert metering.integrated_lufs([]) is None


@pytest.mark.parametrize(
    ("divisor", "degrees", "dbtp"),
    [(4, 0, -6), (4, 45, -6), (6, 60, -6), (8, 67.5, -6), (4, 45, 3)],
)
def test_peaks_between_samples_are_found(tmp_path, divisor, degrees, dbtp):
    burst = tone(0.02, dbtp, RATE / divisor, phase=np.radians(degrees)) * np.hanning(960)
    samples = np.concatenate([tone(1.8, -7), np.zeros(4320), burst, np.zeros(RATE)])
    metering = stereo(tmp_path, samples)
    assert metering.true_peak_dbtp == pytest.approx(dbtp, abs=0.1)
    assert metering.true_peak_at_s == pytest.approx(1.9, abs=0.002)  # where two blocks meet


def test_silence_has_no_loudness_and_no_peak(tmp_path):
    metering = stereo(tmp_path, np.zeros(RATE))
    assert (metering.integrated_lufs(), metering.true_peak_dbtp) == (None, None)


def test_only_the_inverted_stretch_is_out_of_phase(tmp_path):
    left = syllables(8)
    right = left.copy()
    right[3 * RATE : 5 * RATE] *= -1
    (span,) = opened(wav(tmp_path, left, right)).metering.out_of_phase
    assert span == pytest.approx((3, 5), abs=0.25)
    unrelated = np.random.default_rng(0).normal(0, 0.1, (2, 8 * RATE))
    assert not opened(wav(tmp_path, *unrelated)).metering.out_of_phase
    offset = unrelated / 10 + [[0.1], [-0.1]]
    assert not opened(wav(tmp_path, *offset)).metering.out_of_phase
