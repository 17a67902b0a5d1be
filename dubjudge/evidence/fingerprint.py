"""Whether two clips are one recording. A copy of the reference would win every similarity score."""

from dataclasses import dataclass

import numpy as np

from dubjudge.audio.frames import mel_power
from dubjudge.core.spans import Span
from dubjudge.evidence.sound import Sound, cut_16k

BANDS = slice(3, 27)  # of 40: 250 Hz to 3 kHz, so that a telephone-band copy still matches
FRAMES_PER_STEP = 2
MAX_SPEECH_S = 12.0
RANGE_DB = 35.0
MAX_SHIFT_STEPS = 25
SPEEDS = np.exp(np.linspace(-0.08, 0.08, 17))  # covers a change of frame rate


@dataclass(frozen=True)
class Fingerprint:
    """How the spectrum changes through the start of the speech, a row per 20 ms."""

    rows: tuple[tuple[int, ...], ...]

    def likeness(self, other: "Fingerprint") -> float:
        """Near 1 for a copy. Another reading of the same words stays well under that."""
        from scipy import ndimage

        mine, theirs = np.array(self.rows, dtype=float), np.array(other.rows, dtype=float)
        if not 0.6 < len(mine) / len(theirs) < 1 / 0.6:
            return 0.0
        best = 0.0
        for speed in SPEEDS:
            scaled = ndimage.zoom(theirs, (speed, 1), order=1)
            products = mine @ scaled.T
            shifts = range(-MAX_SHIFT_STEPS, MAX_SHIFT_STEPS + 1)
            norm = np.linalg.norm(mine) * np.linalg.norm(scaled) + 1e-9
            best = max(best, max(np.trace(products, shift) for shift in shifts) / norm)
        return float(best)


def take_fingerprint(sound: Sound) -> Fingerprint:
    from scipy import ndimage

    start_s = sound.speech[0].start_s
    speech = cut_16k(sound, Span(start_s, min(sound.speech[-1].end_s, start_s + MAX_SPEECH_S)))
    power = ndimage.uniform_filter1d(mel_power(speech, 40)[:, BANDS], 3, axis=0)
    levels = 10 * np.log10(np.maximum(power[::FRAMES_PER_STEP], 1e-10))
    levels = np.maximum(levels, levels.max(axis=0) - RANGE_DB)
    # What is left without the rhythm and the voice's colour is particular to one performance.
    levels -= levels.mean(axis=1, keepdims=True)
    levels -= ndimage.uniform_filter1d(levels, 15, axis=0)
    return Fingerprint(tuple(map(tuple, np.rint(levels).astype(int).tolist())))
