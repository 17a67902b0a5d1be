"""Take out of a mix whatever another one shares with it.

A source mix and a dub mix share their music and effects, and differ in their speech. So their
difference holds both voices and no bed, and each mix holds one voice and the bed. A small network
looks at the three around each point of the spectrogram, and says how much of each to keep. It
knows nothing of languages or of music. `scripts/fit_separation.py` fits it.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.core.spans import to_samples
from dubjudge.models.sessions import one_blas_thread

Spectra = NDArray[np.complex64]
Values = NDArray[np.float32]

WEIGHTS_PATH = Path(__file__).with_name("separation_weights.npz")
WINDOW_S = 0.064
# A moment's result depends on this much sound on either side of it.
CONTEXT_S = 0.64
BLOCK_S = 16.0
# Frames by bins. The long ones show a held note, and the wide ones show who is speaking.
NEIGHBOURHOODS = ((1, 1), (3, 1), (1, 3), (3, 5), (9, 1), (31, 1), (1, 21), (3, 65), (1, 257))
# A mixer ducks the bed this quickly, and equalises it in bands this wide.
DUCKING_FRAMES = 2.5
RESPONSE_BINS = 12.0
FRAMES_AT_ONCE = 64
_SILENT = np.float32(1e-10)


def remove_shared(own: Samples, other: Samples, rate_hz: int) -> Samples:
    """What only `own` holds. The two are equally long, and in sync within a quarter of a ms."""
    size, context = to_samples(BLOCK_S, rate_hz), to_samples(CONTEXT_S, rate_hz)
    if len(own) <= size + 3 * context:
        return _remove_shared(own, other, rate_hz)
    blocks = []
    for start in range(0, len(own), size):
        around = slice(max(0, start - context), start + size + context)
        blocks.append(
            _remove_shared(own[around], other[around], rate_hz)[start - around.start :][:size]
        )
    return np.concatenate(blocks)


def _remove_shared(own: Samples, other: Samples, rate_hz: int) -> Samples:
    if not own.any() or not other.any():
        return own
    mine = to_spectra(own, rate_hz)
    theirs = matched(to_spectra(other, rate_hz), mine)
    described = describe(mine, theirs)
    parts = np.array_split(described, len(mine) // FRAMES_AT_ONCE + 1, axis=1)
    shares = one_blas_thread(lambda: np.concatenate([_shares(part) for part in parts], axis=1))()
    return _to_samples(shares[0] * mine + shares[1] * (mine - theirs), len(own))


def whitened(samples: Samples, rate_hz: int) -> Samples:
    """With every bin equally loud, so that a faint shared sound correlates like a loud one."""
    spectra = to_spectra(samples, rate_hz)
    spectra /= np.abs(spectra) + 1e-4  # silence stays silent
    return _to_samples(spectra, len(samples)) * np.sqrt(spectra.shape[1], dtype=np.float32)


def to_spectra(samples: Samples, rate_hz: int) -> Spectra:
    """A row per half window. Bins are equally wide at every rate."""
    from scipy import fft

    hop = round(WINDOW_S / 2 * rate_hz)
    padded = np.pad(samples.astype(np.float32), (hop, 2 * hop))
    frames = np.lib.stride_tricks.sliding_window_view(padded, 2 * hop)[::hop]
    return fft.rfft(frames * _window(hop))


def _to_samples(spectra: Spectra, count: int) -> Samples:
    from scipy import fft

    hop = spectra.shape[1] - 1
    frames = fft.irfft(spectra) * _window(hop)
    return (frames[1:, :hop] + frames[:-1, hop:]).ravel()[:count].astype(np.float32)


def _window(hop: int) -> Values:
    return np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop)).astype(np.float32)


def _power(spectra: Spectra) -> Values:
    return np.square(spectra.real) + np.square(spectra.imag)


def _mean(values: Values, frames: int, bins: int) -> Values:
    """Summed directly: a running sum would drown the quiet bins in the loud ones' rounding."""
    from scipy import ndimage

    for axis, size in enumerate((frames, bins)):
        if size > 9:
            values = ndimage.uniform_filter1d(values, size, axis, output=np.float64)
        elif size > 1:
            values = ndimage.correlate1d(values, np.full(size, 1 / size), axis)
    return values.astype(np.float32, copy=False)


def matched(theirs: Spectra, mine: Spectra) -> Spectra:
    """With the equalisation, delay and ducking that the shared sound has in `mine`."""
    from scipy.ndimage import gaussian_filter1d as smoothed

    cross = mine * theirs.conj()
    cross = _mean(cross.real, 5, 3) + 1j * _mean(cross.imag, 5, 3)
    mine_power, their_power = (_mean(_power(each), 5, 3) + _SILENT for each in (mine, theirs))
    # Only where neither speaks do the two keep step.
    weights = (_power(cross) / mine_power / their_power) ** 8 + _SILENT
    log_gains = 0.5 * np.log(mine_power / their_power)
    # The original voice may be shared too, at another gain. It fills fewer bins than the bed.
    by_time = np.zeros((len(mine), 1), np.float32)
    trusted = weights
    by_band = np.average(log_gains, weights=weights)
    for _ in range(3):
        totals = smoothed(trusted.sum(axis=1), DUCKING_FRAMES) + 0.5
        by_time[:, 0] = smoothed((trusted * (log_gains - by_band)).sum(axis=1), DUCKING_FRAMES)
        by_time /= totals[:, None]
        misfit = log_gains - by_band - by_time
        trusted = weights / (1 + np.square(misfit / 0.2))
        totals = smoothed(trusted.sum(axis=0), RESPONSE_BINS) + 0.5
        by_band = by_band + smoothed((trusted * misfit).sum(axis=0), RESPONSE_BINS) / totals
    turns = smoothed((trusted * cross / (np.abs(cross) + _SILENT)).sum(axis=0), RESPONSE_BINS)
    response = np.exp(by_band + 1j * np.angle(turns)).astype(np.complex64)
    return theirs * response * np.exp(by_time)


def describe(mine: Spectra, theirs: Spectra) -> Values:
    """The network's inputs, by feature, frame and bin. They do not depend on the overall level."""
    powers = [_power(each) for each in (mine, theirs, mine - theirs)]
    # In the wide views each bin counts about equally, or the bass would be all that they saw.
    usual = _mean(powers[0] + powers[1], 31, 3) + _SILENT
    even = [np.divide(power, usual + 0.1 * powers[2], dtype=np.float32) for power in powers]
    own_level = np.log(_mean(powers[0] + powers[1], 3, 3) + _SILENT)
    features = np.empty((3 * len(NEIGHBOURHOODS), *mine.shape), np.float32)
    for index, (frames, bins) in enumerate(NEIGHBOURHOODS):
        is_wide = bins > 9
        for side, power in enumerate(even if is_wide else powers):
            level = np.log(np.maximum(_mean(power, frames, bins), 0) + _SILENT)
            features[3 * index + side] = level if is_wide else level - own_level
    return np.clip(features, -12, 12, out=features)


def _shares(features: Values) -> Values:
    """How much of the mix, and how much of the difference, to keep in each bin."""
    weights = _weights()
    hidden = features.reshape(len(features), -1)
    for layer in ("first", "second"):
        hidden = weights[f"{layer}.weight"] @ hidden + weights[f"{layer}.bias"][:, None]
        np.maximum(hidden, 0, out=hidden)
    logits = weights["last.weight"] @ hidden + weights["last.bias"][:, None]
    odds = np.exp(logits - logits.max(axis=0))
    # The third share is of silence.
    return (odds[:2] / odds.sum(axis=0)).reshape(2, *features.shape[1:])


@cache
def _weights() -> dict[str, Values]:
    with np.load(WEIGHTS_PATH) as file:
        return dict(file)
