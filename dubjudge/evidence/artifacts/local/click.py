"""Clicks and pops: a few milliseconds that the voice around them does not explain."""

import numpy as np
from numpy.typing import NDArray

from dubjudge.core.spans import Span, to_samples
from dubjudge.evidence.artifacts.defect import GROSS, NOTICEABLE, PLAIN, Defect, beside_speech
from dubjudge.evidence.artifacts.envelope import around, band, peaks_db, unpredicted
from dubjudge.evidence.artifacts.trees import FAINT, Floats, Suspects, confidence, load_trees
from dubjudge.evidence.sound import WORKING_LEVEL_DBFS, Sound

BANDS_HZ = ((30, 500), (500, 1800), (1800, 3600), (3600, 5600), (5600, 8000))
# A plosive's burst runs on into breath and a vowel, and a glottal pulse has neighbours like it.
NEIGHBOURHOODS_MS = ((-80, -25), (-25, -7), (-7, -2), (3, 6), (6, 11), (11, 28), (28, 80))
MIN_PEAK_DBFS = -42.0
MIN_PROMINENCE_DB = 4.0
SAME_CLICK_S = 0.03
TREBLE_FROM_HZ = 8000
BURST_BAND_HZ = (2000, TREBLE_FROM_HZ)
MIN_BURST_RISE_DB = 10.0


def detect(sound: Sound) -> list[Defect]:
    """One defect for each click, in order of time."""
    trees, suspects = load_trees("click"), click_suspects(sound)
    clicks = _treble_clicks(sound)
    for span, row, odds in zip(
        suspects.spans, suspects.features, trees.log_odds(suspects.features), strict=True
    ):
        peak_db = float(row[0]) - WORKING_LEVEL_DBFS
        size = float(np.interp(peak_db, [-16, -10, -4, 6, 20], [0, NOTICEABLE, PLAIN, 1.3, GROSS]))
        clicks.append(_click(span, trees.strength(odds, size), confidence(odds), peak_db))
    kept: list[Defect] = []
    for click in sorted((c for c in clicks if c.strength >= FAINT), key=lambda c: c.span):
        if kept and click.span.start_s - kept[-1].span.start_s < SAME_CLICK_S:
            kept[-1] = max(kept[-1], click, key=lambda c: c.strength)
        else:
            kept.append(click)
    return kept


def click_suspects(sound: Sound) -> Suspects:
    """The sudden events under 8 kHz. The first feature is the waveform's peak in dBFS."""
    residual_db = peaks_db(unpredicted(sound.samples_16k))
    at = _local_peaks(residual_db, MIN_PEAK_DBFS)
    before, after = (around(residual_db, at, *side).max(axis=1) for side in ((-25, -7), (9, 28)))
    at = at[residual_db[at] > np.minimum(before, after) + MIN_PROMINENCE_DB]
    bands_db = [peaks_db(band(sound.samples_16k, *edges_hz)) for edges_hz in BANDS_HZ]
    columns: list[Floats] = []
    isolation_db = []
    for levels_db in (peaks_db(sound.samples_16k), residual_db, *bands_db):
        peak = around(levels_db, at, -1, 3).max(axis=1)
        over = [peak - around(levels_db, at, *side).max(axis=1) for side in NEIGHBOURHOODS_MS]
        typical = [
            peak - np.median(around(levels_db, at, *side), axis=1) for side in ((-25, -4), (8, 29))
        ]
        isolation_db.append(np.minimum(over[1], over[5]))
        columns += [peak, peak - residual_db[at], *over, *typical, isolation_db[-1]]
        columns += [over[1] - over[5], np.minimum(over[0], over[6])]
    columns += list(np.sort(isolation_db, axis=0))
    return Suspects([_span(sound, ms / 1000) for ms in at.tolist()], np.column_stack(columns))


def _treble_clicks(sound: Sound) -> list[Defect]:
    """Above the speech band a voice makes only hiss and faint ticks, so a rule is enough."""
    if sound.rate_hz < 2.5 * TREBLE_FROM_HZ:
        return []
    from scipy.signal import butter, sosfilt

    treble = butter(4, TREBLE_FROM_HZ, "highpass", fs=sound.rate_hz, output="sos")
    width = to_samples(0.001, sound.rate_hz)
    levels_db = peaks_db(sosfilt(treble.astype(np.float32), sound.samples), width)
    at = _local_peaks(levels_db, WORKING_LEVEL_DBFS - 12)
    sides_db = np.hstack([around(levels_db, at, -30, -6), around(levels_db, at, 7, 30)])
    peak_db = levels_db[at] - WORKING_LEVEL_DBFS
    strengths = np.minimum(
        np.interp(peak_db, [-12, -7, -2, 20], [0, NOTICEABLE, PLAIN, GROSS]),
        np.interp(levels_db[at] - sides_db.max(axis=1), [8, 12, 15, 30], [0, 0.5, 1, 2]),
    )
    # A "k" or a "t" bursts as loudly in the speech band, where the trees tell it from a click.
    middle = butter(4, BURST_BAND_HZ, "bandpass", fs=sound.rate_hz, output="sos")
    middle_db = peaks_db(sosfilt(middle.astype(np.float32), sound.samples), width)
    burst_db = around(middle_db, at, -1, 3).max(axis=1)
    rise_db = burst_db - np.median(around(middle_db, at, -30, -6), axis=1)
    strengths[(rise_db >= MIN_BURST_RISE_DB) & (burst_db >= levels_db[at])] = 0
    return [
        _click(_span(sound, frame * width / sound.rate_hz), strength, 0.8, peak)
        for frame, strength, peak in zip(
            at.tolist(), strengths.tolist(), peak_db.tolist(), strict=True
        )
    ]


def _local_peaks(levels_db: Floats, over_dbfs: float) -> NDArray[np.intp]:
    from scipy.ndimage import maximum_filter1d

    return np.flatnonzero((levels_db == maximum_filter1d(levels_db, 17)) & (levels_db > over_dbfs))


def _span(sound: Sound, peak_s: float) -> Span:
    return Span(max(0.0, peak_s - 0.001), min(sound.duration_s, peak_s + 0.005))


def _click(span: Span, strength: float, sureness: float, peak_db: float) -> Defect:
    description = f"A click, peaking {beside_speech(peak_db)}"
    return Defect("click", span, strength, sureness, description, {"peak_over_speech_db": peak_db})
