"""Change the sample rate."""

import math

import numpy as np

from dubjudge.audio.clip import Samples

_ZERO_CROSSINGS = 32
_ROLLOFF = 0.98
# torchaudio builds a filter as large as the product of the reduced rates. This admits 11.025
# against 16 kHz; 44,101 Hz against 16 kHz would take gigabytes.
_MAX_FILTER_SIZE = 300_000
# Convolution unfolds its input, so long audio goes through in pieces.
_PIECE_SAMPLES = 1 << 17


def resample(samples: Samples, from_hz: int, to_hz: int) -> Samples:
    """Band-limited resampling, flat to 90% of the lower Nyquist frequency."""
    if from_hz == to_hz or len(samples) == 0:
        return samples
    common_hz = math.gcd(from_hz, to_hz)
    down, up = from_hz // common_hz, to_hz // common_hz
    resampled = np.zeros(-(-len(samples) * up // down), np.float32)
    if down * up <= _MAX_FILTER_SIZE:
        _resample_in_pieces(samples, down, up, resampled)
    else:
        import soxr

        whole = soxr.resample(np.asarray(samples, np.float32), from_hz, to_hz)[: len(resampled)]
        resampled[: len(whole)] = whole
    return resampled


def _resample_in_pieces(samples: Samples, down: int, up: int, out: Samples) -> None:
    import torch
    import torchaudio.transforms

    resampler = torchaudio.transforms.Resample(
        down,
        up,
        lowpass_filter_width=_ZERO_CROSSINGS,
        rolloff=_ROLLOFF,
        resampling_method="sinc_interp_kaiser",
        beta=10.0,
    )
    # Whole multiples of `down` keep every piece on the same output grid.
    step = down * math.ceil(_PIECE_SAMPLES / down)
    margin = down * math.ceil(_ZERO_CROSSINGS / _ROLLOFF / min(down, up) + 1)
    for start in range(0, len(samples), step):
        first = max(0, start - margin)
        piece = np.array(samples[first : start + step + margin], dtype=np.float32)
        wanted = out[start // down * up :][: step // down * up]
        result = resampler(torch.from_numpy(piece)).numpy()[(start - first) // down * up :]
        wanted[: len(result)] = result[: len(wanted)]
