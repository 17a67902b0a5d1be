"""Where a whole track holds speech and what lies under it, from a few values per frame."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.audio.frames import FLOOR_DB, level_db, mask_of, spans_where
from dubjudge.audio.resample import resampled_blocks
from dubjudge.core.spans import Decibels, Seconds, Span, merge_spans, to_samples
from dubjudge.evidence.activity import (
    HOP_S,
    LIKELY,
    LOUD_RANGE_DB,
    MIN_PAUSE_S,
    MIN_SPEECH_S,
    SPEECH_PROBABILITY,
    UNDER_LOUD_DB,
    bursts_where,
)
from dubjudge.evidence.foreground import find_foreground
from dubjudge.models import vad

# The detector starts afresh on each block, so that a retake changes nothing far from itself.
BLOCK_S = 32.0
RUN_UP_S = 1.6
# Music is loudest under this band, and hiss over it.
SPEECH_BAND_HZ = (250, 7000)
# The detector is deaf to quiet tracks. The gain moves in steps, so that a retake seldom moves it.
DETECTOR_LEVEL_DBFS = -20.0
GAIN_STEP_DB = 6.0
MAX_GAIN_DB = 30.0


class TrackFrames(NamedTuple):
    """One value per `HOP_S`."""

    levels_dbfs: NDArray[np.float32]
    heard: NDArray[np.bool_]  # by the detector, which knows speech best but not its edges
    in_foreground: NDArray[np.bool_]  # by the network that places speech over a background
    background_dbfs: NDArray[np.float32]  # as that network estimates it


def measure_frames(blocks: Iterable[Samples], rate_hz: int) -> TrackFrames:
    parts = [list(_silent_frames(0))]
    run_up = np.zeros(to_samples(RUN_UP_S, vad.RATE_HZ), np.float32)
    for block in resampled_blocks(blocks, rate_hz, vad.RATE_HZ, BLOCK_S):
        samples = np.concatenate([run_up, block])
        parts.append([values[round(RUN_UP_S / HOP_S) :] for values in _measure_block(samples)])
        run_up = samples[-len(run_up) :]
    return TrackFrames(*map(np.concatenate, zip(*parts, strict=True)))


def _silent_frames(count: int) -> TrackFrames:
    levels, flags = np.full(count, FLOOR_DB, np.float32), np.zeros(count, bool)
    return TrackFrames(levels, flags, flags, levels)


def _measure_block(samples: Samples) -> TrackFrames:
    from scipy import signal

    band = signal.butter(3, SPEECH_BAND_HZ, "bandpass", fs=vad.RATE_HZ, output="sos")
    # Without the offset, the filter decays into denormal numbers in silence, which are slow.
    levels = level_db(signal.sosfilt(band, samples + 1e-9), vad.RATE_HZ, 0.03, HOP_S)
    if not samples.any():
        return _silent_frames(len(levels))
    wanted_db = np.clip(DETECTOR_LEVEL_DBFS - np.percentile(levels, 99), 0, MAX_GAIN_DB)
    gain = np.float32(10 ** (wanted_db // GAIN_STEP_DB * GAIN_STEP_DB / 20))
    probability = vad.speech_probability(samples * gain)
    chunk_times_s = (np.arange(len(probability)) + 0.5) * vad.HOP_S
    per_frame = np.interp((np.arange(len(levels)) + 0.5) * HOP_S, chunk_times_s, probability)
    foreground = find_foreground(samples, per_frame)
    return TrackFrames(
        levels.astype(np.float32),
        per_frame >= SPEECH_PROBABILITY,
        foreground.probability >= LIKELY,
        np.minimum(foreground.background_dbfs, levels).astype(np.float32),
    )


# The background is measured this far clear of speech. A room rings on for the second of these.
CLEAR_OF_SPEECH_S = (0.25, 0.9)
BACKGROUND_S = 3.0
# Further than this from any such moment, the background is estimated through the speech.
DENSE_S = 4.0
# The usual error of that estimate, and how far it may lie over a floor that is nearly silent.
ESTIMATE_ERROR_DB = 3.0
MAX_OVER_FLOOR_DB = 15.0
# Whether a background lies under a moment is decided over this long.
SURROUNDINGS_S = 2.0
# A background lasts this long with no silence in it. The ring of a room around one line does not.
MIN_UNBROKEN_S = 8.0
SILENCE_UNDER_DB = 50.0
# Of the loud vowels. The peaks of music that is usually this faint still reach soft speech.
COVERING_WITHIN_DB = 39.0
# The network places a phrase that has a background under this much of it.
MIN_COVERED_SHARE = 0.3
# The detector is late to a phrase and lets go in its short pauses.
PHRASE_GAP_S = 0.5
REACH_S = 0.3
# A voice stands at least this far over the background; music that fools the detector does not.
OVER_BACKGROUND_DB = 4.0
# Speech this far under the rest of the track is spill from headphones or another room.
SPILL_UNDER_DB = 35.0
QUIET_UNDER_DB = 25.0


class Background(NamedTuple):
    """The sound between the lines, on one side of a moment."""

    level_dbfs: Decibels
    ceiling_dbfs: Decibels  # what it seldom passes


class Survey:
    """Times are in seconds from the start of the track."""

    def __init__(self, frames: TrackFrames) -> None:
        from scipy import ndimage

        self._levels, self._heard, self._in_foreground, estimated_dbfs = frames
        phrases = merge_spans(spans_where(self._heard, HOP_S), PHRASE_GAP_S)
        # The detector starts at any sound that opens the track.
        self._phrases = [phrase for phrase in phrases if phrase.end_s > MIN_SPEECH_S]
        near_speech = [phrase.padded(*CLEAR_OF_SPEECH_S) for phrase in self._phrases]
        is_clear = ~mask_of(near_speech, len(self._levels), HOP_S)
        around = round(SURROUNDINGS_S / HOP_S)
        usual_dbfs = ndimage.uniform_filter1d(estimated_dbfs, around)
        unbroken_dbfs = ndimage.grey_opening(self._levels, round(MIN_UNBROKEN_S / HOP_S))
        self._is_covered = (usual_dbfs > self.speech_level_dbfs - COVERING_WITHIN_DB) & (
            unbroken_dbfs > self.speech_level_dbfs - SILENCE_UNDER_DB
        )
        is_dense = ~ndimage.maximum_filter1d(is_clear, 2 * round(DENSE_S / HOP_S))
        # Where there is little or no background, the network may take a room's ring for one.
        capped_dbfs = np.minimum(estimated_dbfs, unbroken_dbfs + MAX_OVER_FLOOR_DB)
        through_speech_dbfs = np.where(self._is_covered, estimated_dbfs, capped_dbfs)
        self._background_dbfs = np.where(is_clear, self._levels, through_speech_dbfs)
        self._clear_frames = np.flatnonzero(is_clear).astype(np.int32)
        self._known_frames = np.flatnonzero(is_clear | is_dense).astype(np.int32)

    @cached_property
    def speech_level_dbfs(self) -> Decibels:
        """Of the loud vowels in a usual phrase."""
        peaks = [self.peak_dbfs(phrase) for phrase in self._phrases]
        lengths_s = [phrase.duration_s for phrase in self._phrases]
        if not peaks:
            return FLOOR_DB
        return float(np.median(np.repeat(peaks, np.ceil(lengths_s).astype(int))))

    @cached_property
    def speech(self) -> tuple[Span, ...]:
        """Split at pauses."""
        return tuple(merge_spans(self.sounds, MIN_PAUSE_S))

    @cached_property
    def sounds(self) -> tuple[Span, ...]:
        """The speech, split also at gaps too brief for a pause, as between two quick lines."""
        return tuple(merge_spans(s for phrase in self._phrases for s in self._sounds_of(phrase)))

    def peak_dbfs(self, span: Span) -> Decibels:
        levels = self._levels[_frames(span)]
        return float(np.percentile(levels, 92)) if len(levels) else FLOOR_DB

    def backgrounds(self, span: Span) -> tuple[Background, Background]:
        """Before the span and after it. At either end of the track, the other side serves."""
        heard, near = self._sides(span, self._clear_frames), self._sides(span, self._known_frames)
        # What was heard alone is exact, and shows how steady it is, but may lie far away.
        before, after = (
            exact if abs(exact.level_dbfs - rough.level_dbfs) <= ESTIMATE_ERROR_DB else rough
            for exact, rough in zip(heard, near, strict=True)
        )
        return before, after

    def is_quiet(self, span: Span) -> bool:
        """Whether nothing here is loud enough to be a voice that the detector missed."""
        ceiling_dbfs = max(side.ceiling_dbfs for side in self.backgrounds(span))
        return self.peak_dbfs(span) <= max(
            self.speech_level_dbfs - QUIET_UNDER_DB, ceiling_dbfs + OVER_BACKGROUND_DB
        )

    def quietest_s(self, span: Span) -> Seconds:
        frames = _frames(span)
        levels = self._levels[frames]
        return (frames.start + int(levels.argmin())) * HOP_S if len(levels) else span.middle_s

    def _sides(self, span: Span, frames: NDArray[np.int32]) -> tuple[Background, Background]:
        count = round(BACKGROUND_S / HOP_S)
        edges = (np.array(span) / HOP_S).clip(0, len(self._levels)).astype(np.int32)
        first, last = np.searchsorted(frames, edges).tolist()
        before, after = frames[max(0, first - count) : first], frames[last : last + count]
        return (
            self._background(before if len(before) else after),
            self._background(after if len(after) else before),
        )

    def _background(self, frames: NDArray[np.int32]) -> Background:
        if not len(frames):
            return Background(FLOOR_DB, FLOOR_DB)
        return Background(*np.percentile(self._background_dbfs[frames], (50, 90)).tolist())

    def _sounds_of(self, phrase: Span) -> Iterator[Span]:
        peak_dbfs, sides = self.peak_dbfs(phrase), self.backgrounds(phrase)
        background = min(sides)
        if peak_dbfs < max(
            background.level_dbfs + OVER_BACKGROUND_DB, self.speech_level_dbfs - SPILL_UNDER_DB
        ):
            return
        frames = _frames(phrase.padded(REACH_S, REACH_S))
        levels, heard = self._levels[frames], self._heard[frames]
        if self._is_covered[_frames(phrase)].mean() >= MIN_COVERED_SHARE:
            sounding = self._in_foreground[frames]
        else:
            over_background_dbfs = min(background.ceiling_dbfs + 2, peak_dbfs - LOUD_RANGE_DB / 2)
            sounding = levels > max(peak_dbfs - UNDER_LOUD_DB, over_background_dbfs)
        for burst in bursts_where(sounding):
            if heard[_frames(burst)].any():
                first_s = frames.start * HOP_S + burst.start_s
                for sound in spans_where(sounding[_frames(burst)], HOP_S):
                    yield Span(*(round(first_s + edge_s, 2) for edge_s in sound))


def _frames(span: Span) -> slice:
    return slice(*(max(0, round(edge_s / HOP_S)) for edge_s in span))
