"""How well speech is placed over a background, against where it is found in the dry line.

usage: python -m benchmarks.speech_over_background DATA

The `test` rows of `lines` are laid over noise and over the beds that the fit left out. "level"
is the method for dry speech, used on the mix. Each error is the 90th percentile.
"""

import sys
from pathlib import Path

import numpy as np

from dubjudge.core.spans import gaps_between, total_s
from dubjudge.evidence.activity import find_dry_speech, find_speech
from dubjudge.evidence.foreground import RATE_HZ
from dubjudge.judges.acoustic.timing import MIN_PAUSE_S
from scripts.background_examples import at_working_level, noise, samples_at, take_at
from scripts.fit_foreground import HELD_OUT_BEDS
from scripts.training_data import read_rows

UNDER_DB = (0, 10, 20)


def mixes(data):
    """How far under the speech the background is, the true speech, and the samples."""
    rng = np.random.default_rng(1)
    rows = [row for row in read_rows(data / "beds") if row["id"] in HELD_OUT_BEDS]
    beds = [samples_at(data / "beds" / row["audio"]) for row in rows]
    beds.append(noise(30 * RATE_HZ, rng))
    rows = [row for row in read_rows(data / "lines") if row["split"] == "test"]
    for name in sorted({row[key] for row in rows for key in ("reference", "a")}):
        take, margins_s = take_at(data / "lines" / name), rng.uniform(0, 0.6, 2)
        voice = np.pad(take.samples, (margins_s * RATE_HZ).astype(int))
        truth = tuple(span.shifted(margins_s[0]) for span in take.speech)
        rms = np.sqrt(np.sum(voice**2) / total_s(truth) / RATE_HZ)
        for under_db in UNDER_DB:
            bed = beds[rng.integers(len(beds))]
            bed = bed.take(rng.integers(len(bed)) + np.arange(len(voice)), mode="wrap")
            gain = rms / bed.std() * 10 ** (-under_db / 20)
            yield under_db, truth, at_working_level(voice + gain * bed)


def figures(pairs):
    errors, found, false = [], [], 0
    for truth, spans in (pair for pair in pairs if pair[1]):
        edges_s = (spans[0].start_s - truth[0].start_s, spans[-1].end_s - truth[-1].end_s)
        errors.append((total_s(spans) / total_s(truth) - 1, *edges_s))
        wanted, given = gaps_between(truth), gaps_between(spans)
        found += [
            sum(map(gap.overlap_s, given)) > gap.duration_s / 2
            for gap in wanted
            if gap.duration_s >= MIN_PAUSE_S
        ]
        false += sum(
            g.duration_s >= MIN_PAUSE_S and not any(map(g.overlap_s, wanted)) for g in given
        )
    time, start_s, end_s = np.percentile(np.abs(errors), 90, axis=0)
    return (
        f"speaking time {time:.0%}, start {start_s:.2f} s, end {end_s:.2f} s, "
        f"{sum(found)} of {len(found)} pauses and {false} false, in {len(errors)} of {len(pairs)}"
    )


def measure(data):
    return [
        (under_db, truth, find_dry_speech(samples), find_speech(samples))
        for under_db, truth, samples in mixes(data)
    ]


def show(results):
    for under_db in UNDER_DB:
        some = [result[1:] for result in results if result[0] == under_db]
        print(f"{under_db} dB level:  ", figures([(truth, dry) for truth, dry, _ in some]))
        print(f"{under_db} dB network:", figures([(truth, new.spans) for truth, _, new in some]))


if __name__ == "__main__":
    show(measure(Path(sys.argv[1])))
