"""Choose the mix of channels that keeps the speech.

A clip is mixed by its sound alone, with `channel_weights`. For a whole programme, `ChannelSurvey`
applies that to stretch after stretch, and `ChannelLayout` adds the file's labels and the user's
choice.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.audio.decoders import Block
from dubjudge.audio.headers import Tags, speaker_named
from dubjudge.audio.metering import hop_frames, in_hops, mean_product
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable

# The lowest edge lies well above anything in an LFE channel.
_BAND_EDGES_HZ = (250, 600, 1000, 1600, 2500, 3900)
_FRAME_S = 0.05
_FRAMES_PER_BATCH = 40
# Levels are compared half a syllable apart.
_LAG_FRAMES = 2
# The share of a channel's power that changes over that lag. Noise and tones stay under this.
_STEADY_SHARE = 0.07
# Steady sound still counts for a little, so it beats the dither on an empty channel.
_STEADY_WEIGHT = 1e-5
_SILENT_DB = -100.0
_WORD_S = 0.5
# A channel with less of its power than this in the speech bands is an LFE.
_LFE_SHARE = 0.01
# How much weaker than the strongest a channel may be and still be kept. One whose level follows
# the strongest is the same sound again: spill or reverb.
_SPILL_CORRELATION = 0.6
_SPILL_RANGE_DB = 15.0
_INDEPENDENT_RANGE_DB = 35.0
_INVERTED_CORRELATION = -0.1
_COPY_RESIDUE = 1e-10

# For a whole programme. -70 dBFS, above 16-bit dither.
_SIGNAL_POWER = 1e-7
_ALIKE_CORRELATION = 0.98
# Past its first stretches, a long programme has the downmix examine one in eight.
_EXAMINED_IN_FULL = 40
_STRIDE = 8
_KEPT_VOTE_SHARE = 0.15
_STEADY_VOTE_WEIGHT = 1e-4
_INVERTED_VOTE_SHARE = -0.1
_RESCUE_POWER_RATIO = 4.0


def channel_weights(blocks: Iterable[Block], rate_hz: int, channels: int) -> Samples:
    """A weight per channel: zero for those without speech, negative for inverted ones.

    Channel labels are not consulted: six tracks may be 5.1 in either order, or six microphones.
    """
    levels, covariance, full_covariance = _band_statistics(blocks, rate_hz, channels)
    is_lfe = covariance.diagonal() < _LFE_SHARE * full_covariance.diagonal()
    signs = np.zeros(channels)
    for channel in _speech_channels(levels, is_lfe):
        if any(_is_copy(full_covariance, channel, int(kept)) for kept in np.flatnonzero(signs)):
            continue
        scale = np.sqrt(max(0, signs @ covariance @ signs) * covariance[channel, channel])
        signs[channel] = -1 if signs @ covariance[channel] < _INVERTED_CORRELATION * scale else 1
    return (signs / np.count_nonzero(signs)).astype(np.float32)


def mix_block(block: Block, weights: Samples) -> Samples:
    # Not a matrix product, whose rounding depends on how the block lies in memory.
    mono = np.zeros(len(block), np.float32)
    for channel in np.flatnonzero(weights):
        mono += block[:, channel] * weights[channel]
    return mono


@dataclass(frozen=True, eq=False)
class Mix:
    """Weights per channel, and others for a stretch whose sound the first would lose."""

    weights: Samples
    rescue: Samples | None = None

    def of(self, block: Block) -> Samples:
        mono = mix_block(block, self.weights)
        if self.rescue is None:
            return mono
        other = mix_block(block, self.rescue)
        is_lost = float(other @ other) > _RESCUE_POWER_RATIO * float(mono @ mono)
        return other if is_lost else mono


def single_channel(channel: int, channels: int) -> Mix:
    return Mix(np.eye(channels, dtype=np.float32)[channel])


class ChannelSurvey:
    """What each channel of a programme carries, from (channels, frames) blocks.

    Each block votes on the mix, so that replacing a few lines cannot change it. The `voters` are
    the channels that may be mixed.
    """

    def __init__(self, rate_hz: int, channels: int, voters: Sequence[int]) -> None:
        self._rate_hz, self._voters = rate_hz, list(voters)
        self._heard_blocks = np.zeros(channels, int)
        self._votes, self._cast = np.zeros((len(voters), len(voters))), 0.0
        self._blocks = self._examined = 0
        # Whether two channels that carry signal have been seen to differ.
        self.differing = False

    def sounding(self) -> list[int]:
        return np.flatnonzero(self._heard_blocks).tolist()

    def add(self, rows: Samples) -> None:
        hops = in_hops(rows, min(hop_frames(self._rate_hz), rows.shape[1]))
        power = np.maximum(mean_product(hops, hops) - hops.mean(axis=2) ** 2, 0)
        heard = power.max(axis=1) > _SIGNAL_POWER
        self._heard_blocks += heard
        self._blocks += 1
        if not self.differing and len(sounding := self.sounding()) > 1:
            self.differing = any(not np.array_equal(rows[sounding[0]], rows[c]) for c in sounding)
        if len(self._voters) > 1 and heard[self._voters].any():
            # Speech rises and falls; a line-up tone or room tone should count for little.
            levels = np.sqrt(power[self._voters])
            weight = levels.std(axis=1).max() + _STEADY_VOTE_WEIGHT * levels.max()
            self._vote(rows if len(self._voters) == len(rows) else rows[self._voters], weight)

    def _vote(self, rows: Samples, weight: float) -> None:
        means = rows.mean(axis=1)
        covariance = mean_product(rows[:, None], rows[None]) - np.outer(means, means)
        power = np.maximum(covariance.diagonal(), 1e-20)
        if (2 * np.abs(covariance) > _ALIKE_CORRELATION * np.add.outer(power, power)).all():
            signs = np.sign(covariance[0])
        else:
            if self._examined >= _EXAMINED_IN_FULL:
                if self._blocks % _STRIDE:
                    return
                weight *= _STRIDE
            self._examined += 1
            signs = np.sign(channel_weights([rows.T], self._rate_hz, len(rows)))
        likeness = np.minimum(np.abs(covariance) / np.sqrt(np.outer(power, power)), 1)
        self._votes += weight * np.outer(signs, signs) * likeness
        self._cast += weight

    def mix(self, *, keep_all: bool) -> Mix:
        """The voters' mix: all of them, or those that the downmix keeps for a fair share."""
        support = self._votes.diagonal()
        kept = keep_all | (support >= min(_KEPT_VOTE_SHARE * self._cast, support.max()))
        signs = np.zeros(len(kept))
        for voter in np.flatnonzero(kept):
            inverted = signs @ self._votes[voter] < _INVERTED_VOTE_SHARE * self._cast
            signs[voter] = -1 if inverted else 1
        weights = np.zeros(len(self._heard_blocks), np.float32)
        weights[self._voters] = signs / np.count_nonzero(signs)
        if len(self._voters) != 2:
            return Mix(weights)
        if kept.all():  # some lines may be of the other polarity
            flipped = weights.copy()
            flipped[self._voters[1]] *= -1
            return Mix(weights, flipped)
        used, spare = self._voters if kept[0] else self._voters[::-1]
        # A channel that is mostly empty may hold a few lines; one that never rests holds a tone.
        rests = self._heard_blocks[spare] < self._heard_blocks[used] / 2
        return Mix(weights, single_channel(spare, len(weights)).weights if rests else None)


class ChannelLayout:
    """Which channels hold the dialogue: as the user says, or as the file makes plain.

    `name` is the file's, and `flag` the option that chooses among its channels.
    """

    def __init__(self, tags: Tags, name: str, flag: str) -> None:
        self._names, self._file_name, self._flag = tags.track_names, name, flag
        self.speakers = tags.speakers
        # Two tracks with different names of their own are microphones, not a stereo pair.
        if self.speakers == ("", "") and not (all(self._names) and len(set(self._names)) == 2):
            self.speakers = ("L", "R")
        elif self.speakers == ("",):
            self.speakers = ("C",)
        has_pair = "L" in self.speakers and "R" in self.speakers
        self.pair = [self.speakers.index("L"), self.speakers.index("R")] if has_pair else []
        self.has_centre = has_pair and "C" in self.speakers

    def chosen(self, wanted: str) -> list[int]:
        whole = self._matches(wanted)
        if not whole and wanted.strip().casefold() == "mix":
            heard = [index for index, speaker in enumerate(self.speakers) if speaker != "LFE"]
            return heard or [0]
        found = set()
        for part in [wanted] if whole else wanted.split(","):
            matches = self._matches(part)
            if len(matches) != 1:
                count = f"{len(matches)} channels match" if matches else "no channel matches"
                raise self._question(f"{count} '{printable(part)}'")
            found.add(matches[0])
        return sorted(found)

    def refuse_if_unclear(self, survey: ChannelSurvey) -> None:
        """Called as the survey goes, so that the question need not wait for its end."""
        if survey.differing and not self.has_centre:
            raise self._unclear()

    def of_many(self, survey: ChannelSurvey) -> tuple[Mix, str]:
        """The mix of more than two channels when none was chosen, and a note that says why."""
        count, sounding = len(self.speakers), survey.sounding()
        centre = self.speakers.index("C") if self.has_centre else None
        if centre is not None and centre in sounding:
            channel, why = centre, "the centre"
        elif not sounding:
            channel, why = centre or 0, "since none carries signal"
        elif self.has_centre and set(self.pair) & set(sounding):
            note = "The centre channel is silent, so the dialogue was read from L and R"
            return survey.mix(keep_all=False), f"{note}; choose others with {self._flag}."
        elif len(sounding) == 1:
            channel, why = sounding[0], "the only one that carries signal"
        elif not survey.differing:
            channel, why = sounding[0], "since all that carry signal are identical"
        else:
            raise self._unclear()
        return single_channel(channel, count), (
            f"The dialogue was read from channel {self.describe(channel)} of {count}, {why}; "
            f"choose another with {self._flag}."
        )

    def stereo_note(self, mix: Mix) -> str | None:
        left, right = mix.weights
        if left and right:
            return None if left * right > 0 else "Channel 2 was inverted, or the two would cancel."
        return (
            f"The dialogue was read from channel {self.describe(0 if left else 1)}, since the "
            f"other carries little or none of it; choose otherwise with {self._flag}."
        )

    def describe(self, channel: int) -> str:
        label = self._names[channel] or self.speakers[channel]
        return f"{channel + 1} ({printable(label)})" if label else str(channel + 1)

    def _matches(self, text: str) -> list[int]:
        key, indices = text.strip().casefold(), range(len(self.speakers))
        return (
            [i for i in indices if key.lstrip("0") == str(i + 1)]
            or [i for i in indices if key and key == self._names[i].casefold()]
            or [i for i in indices if self.speakers[i] and self.speakers[i] == speaker_named(key)]
        )

    def _unclear(self) -> InputError:
        return self._question(f"several of its {len(self.speakers)} channels could be the dialogue")

    def _question(self, problem: str) -> InputError:
        listed = ", ".join(map(self.describe, range(len(self.speakers))))
        return InputError(
            f"{self._file_name}: {problem}; choose with {self._flag}: {listed}, or mix."
        )


def _band_statistics(
    blocks: Iterable[Block], rate_hz: int, channels: int
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Amplitude by (channel, frame, band), then covariance in those bands, then in full."""
    width = round(_FRAME_S * rate_hz)
    edges = np.rint(np.array(_BAND_EDGES_HZ) * _FRAME_S).astype(int)
    window = np.hanning(width).astype(np.float32)
    window *= np.sqrt(2 / np.square(window).sum())  # so that spectra and samples agree in power
    levels = [np.zeros((channels, _LAG_FRAMES, len(edges) - 1))]
    covariance, full_covariance = np.zeros((2, channels, channels))
    for batch in _batches(blocks, width * _FRAMES_PER_BATCH, channels):
        frames = batch.reshape(channels, _FRAMES_PER_BATCH, width) * window
        spectra = np.fft.rfft(frames)[..., edges[0] : edges[-1]].astype(np.complex128)
        levels.append(np.sqrt(np.add.reduceat(np.abs(spectra) ** 2, edges[:-1] - edges[0], axis=2)))
        flat = spectra.reshape(channels, -1)
        covariance += (flat @ flat.conj().T).real
        precise = batch.astype(np.float64)
        full_covariance += precise @ precise.T
    return np.concatenate(levels, axis=1), covariance, full_covariance


def _batches(blocks: Iterable[Block], size: int, channels: int) -> Iterator[Samples]:
    """Equal (channels, size) batches, so that a decoder's block size cannot sway the mix."""
    batch, filled = np.zeros((channels, size), np.float32), 0
    for block in blocks:
        while len(block):
            taken, block = block[: size - filled], block[size - filled :]
            batch[:, filled : filled + len(taken)] = taken.T
            filled += len(taken)
            if filled == size:
                yield batch
                batch, filled = np.zeros_like(batch), 0
    yield batch


def _speech_channels(levels: NDArray[np.float64], is_lfe: NDArray[np.bool_]) -> list[int]:
    envelopes = np.sqrt(np.square(levels).sum(axis=2))
    power = np.square(envelopes).sum(axis=1)
    if not power.any():
        return [0]
    share = _changing_power(levels, envelopes) / np.maximum(power, np.finfo(float).tiny)
    strength = power * (np.maximum(share - _STEADY_SHARE, 0) + _STEADY_WEIGHT)
    lead = int(strength.argmax())
    if share[lead] <= _STEADY_SHARE:
        range_db = np.full(len(levels), _SPILL_RANGE_DB)
    else:
        # Music changes too and may lead, so a channel that goes its own way is hard to drop.
        follows = _correlations(envelopes, lead) > _SPILL_CORRELATION
        range_db = np.where(follows, _SPILL_RANGE_DB, _INDEPENDENT_RANGE_DB)
    loud = strength >= strength[lead] * 10 ** (-range_db / 10)
    lively = (share > _STEADY_SHARE) | (share[lead] <= _STEADY_SHARE)
    kept = loud & lively
    # A lead that looks like an LFE may be speech over rumble or an offset.
    return np.flatnonzero(kept & ~is_lfe if not is_lfe[lead] else kept).tolist()


def _changing_power(
    levels: NDArray[np.float64], envelopes: NDArray[np.float64]
) -> NDArray[np.float64]:
    changes = np.zeros(len(levels))
    for channel, envelope in enumerate(envelopes):
        heard = np.flatnonzero(envelope > envelope.max() * 10 ** (_SILENT_DB / 20))
        inner = levels[channel]
        # A tone or a noise that merely starts and stops is still steady, so its ends do not count.
        if len(heard) * _FRAME_S > _WORD_S:
            inner = inner[heard[0] + 1 : heard[-1]]
        changes[channel] = np.square(inner[_LAG_FRAMES:] - inner[:-_LAG_FRAMES]).sum() / 2
    return changes


def _correlations(envelopes: NDArray[np.float64], lead: int) -> NDArray[np.float64]:
    """How closely each channel's level follows the lead's, ignoring silence around them all."""
    heard = envelopes[:, envelopes.any(axis=0)]
    centred = heard - heard.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(centred, axis=1)
    return centred @ centred[lead] / np.maximum(norms * norms[lead], np.finfo(float).tiny)


def _is_copy(covariance: NDArray[np.float64], one: int, other: int) -> bool:
    """Copies are left out, since averaging them would round the samples."""
    total = covariance[one, one] + covariance[other, other]
    return total - 2 * abs(covariance[one, other]) <= _COPY_RESIDUE * total
