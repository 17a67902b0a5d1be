import math

import numpy as np
import pytest

from dubjudge.audio.resample import resample

PAIRS = [(hz, 16_000) for hz in (8_000, 11_025, 44_100, 44_101, 47_952, 48_000, 191_999, 192_000)]


def tone(hz, rate, count):
    return np.sin(2 * np.pi * hz * np.arange(count) / rate).astype(np.float32)


@pytest.mark.parametrize(("from_hz", "to_hz"), [*PAIRS, (16_000, 44_101), (16_000, 48_000)])
def test_the_passband_keeps_its_level_and_timing_across_pieces(from_hz, to_hz):
    hz, count = 0.44 * min(from_hz, to_hz), 300_001
    result = resample(tone(hz, from_hz, count), from_hz, to_hz)
    assert result.dtype == np.float32
    assert len(result) == math.ceil(count * to_hz / from_hz)
    assert np.abs(result - tone(hz, to_hz, len(result)))[500:-500].max() < 0.01


@pytest.mark.parametrize("from_hz", [44_100, 44_101])
def test_nothing_folds_down_from_above_the_new_band(from_hz):
    assert np.abs(resample(tone(9_000, from_hz, from_hz), from_hz, 16_000))[500:-500].max() < 1e-3


@pytest.mark.parametrize("from_hz", [48_000, 44_101])
@pytest.mark.parametrize("count", [0, 1])
def test_the_shortest_input(count, from_hz):
    assert len(resample(np.ones(count, np.float32), from_hz, 16_000)) == count


@pytest.mark.parametrize("from_hz", [8_000, 11_025, 22_050, 24_000, 44_100, 48_000, 192_000])
def test_the_filter_is_the_one_that_the_weights_were_fitted_on(from_hz):
    import torch
    from torchaudio.transforms import Resample

    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 20_001).astype(np.float32)
    fitted_on = Resample(from_hz, 16_000, "sinc_interp_kaiser", 32, rolloff=0.98, beta=10.0)
    expected = fitted_on(torch.tensor(noise)).numpy()
    np.testing.assert_allclose(resample(noise, from_hz, 16_000), expected, atol=2e-5, strict=True)
