"""What each channel of a programme carries, and the mix that keeps its speech.

Stretches of the programme vote on the mix, so that replacing a few lines cannot change it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dubjudge.audio.clip import Samples
from dubjudge.audio.downmix import channel_weights, mix
from dubjudge.audio.metering import hop_frames, in_hops, mean_product
from dubjudge.audio.tracks import Block

# -70 dBFS, above 16-bit dither.
_SIGNAL_POWER = 1e-7
_ALIKE_CORRELATION = 0.98
# Past its first stretches, a long programme has the downmix examine one in eight.
_EXAMINED_IN_FULL = 40
_STRIDE = 8
_KEPT_VOTE_SHARE = 0.15
_STEADY_WEIGHT = 1e-4
_INVERTED_VOTE_SHARE = -0.1
_RESCUE_POWER_RATIO = 4.0


@dataclass(frozen=True, eq=False)
class Mix:
    """Weights per channel, and others for a stretch whose sound the first would lose."""

    weights: Samples
    rescue: Samples | None = None

    def of(self, block: Block) -> Samples:
        mono = mix(block, self.weights)
        if self.rescue is None:
            return mono
        other = mix(block, self.rescue)
        is_lost = float(other @ other) > _RESCUE_POWER_RATIO * float(mono @ mono)
        return other if is_lost else mono


def single(channel: int, channels: int) -> Mix:
    return Mix(np.eye(channels, dtype=np.float32)[channel])


class Survey:
    """Takes (channels, frames) blocks. The `voters` are the channels that may be mixed."""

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
            # Speech rises and falls; a line-up tone or room tone should have little say.
            levels = np.sqrt(power[self._voters])
            say = levels.std(axis=1).max() + _STEADY_WEIGHT * levels.max()
            self._vote(rows if len(self._voters) == len(rows) else rows[self._voters], say)

    def _vote(self, rows: Samples, say: float) -> None:
        means = rows.mean(axis=1)
        covariance = mean_product(rows[:, None], rows[None]) - np.outer(means, means)
        power = np.maximum(covariance.diagonal(), 1e-20)
        if (2 * np.abs(covariance) > _ALIKE_CORRELATION * np.add.outer(power, power)).all():
            signs = np.sign(covariance[0])
        else:
            if self._examined >= _EXAMINED_IN_FULL:
                if self._blocks % _STRIDE:
                    return
                say *= _STRIDE
            self._examined += 1
            signs = np.sign(channel_weights([rows.T], self._rate_hz, len(rows)))
        likeness = np.minimum(np.abs(covariance) / np.sqrt(np.outer(power, power)), 1)
        self._votes += say * np.outer(signs, signs) * likeness
        self._cast += say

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
        return Mix(weights, single(spare, len(weights)).weights if rests else None)
