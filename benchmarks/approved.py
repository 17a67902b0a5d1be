"""How often dubs that were really released get a finding outside timing.

usage: python -m benchmarks.approved FOLDER [--split test] [--profile dub]

Volunteers' recordings have real faults. A finding of casting, hum, noise, clipping or a narrow
band counts as real if a plain measurement, which shares no code with its detector, bears it out.
Each figure is given with and without those, and they are listed with the measurement. Intervals are
95%, from resampling lines.
"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from scipy import signal, stats

import dubjudge
from dubjudge.api.rows import prepare_row
from dubjudge.formats.manifest import read_manifest
from dubjudge.judges.profiles import load_profile

RESAMPLES = 2000
FRAME_S = 0.05


def _spectrum(clip):
    """Frequencies, and the level of each in each frame."""
    size = min(len(clip.samples), clip.rate_hz // 4)
    hz, _, power = signal.spectrogram(clip.samples, clip.rate_hz, "blackmanharris", size, size // 2)
    return hz, 10 * np.log10(power + 1e-20)


def _hum(clip, measured):
    """A line in the spectrum that is there in most frames."""
    hz, levels = _spectrum(clip)
    usual, at_hz = np.percentile(levels, 30, axis=1), measured["frequency_hz"]
    heights = [
        usual[abs(hz - tone_hz) <= 4].max() - np.median(usual[abs(hz - tone_hz) <= 40])
        for tone_hz in at_hz * np.arange(1, 4)
        if tone_hz < hz[-1]
    ]
    if max(heights) >= 10:
        return f"a steady line of {at_hz:.0f} Hz stands {max(heights):.0f} dB over its neighbours"
    return None


def _noise(clip, _):
    """The take never falls quiet, in two seconds or more."""
    size = round(FRAME_S * clip.rate_hz)
    samples = np.trim_zeros(clip.samples)
    power = samples[: len(samples) // size * size].reshape(-1, size).var(axis=1) + 1e-20
    under_db = 10 * np.log10(np.percentile(power, 85) / power.min())
    if len(power) * FRAME_S >= 2 and under_db <= 32:
        return f"its quietest moment is only {under_db:.0f} dB under the speech"
    return None


def _clipping(clip, _):
    """Many samples at one height."""
    count = max(np.sum(side >= 0.97 * side.max()) for side in (clip.samples, -clip.samples))
    if count >= 0.001 * clip.rate_hz:
        return f"{count} samples lie within 3% of the peak"
    return None


def _band_limited(clip, measured):
    """A cliff at the reported edge."""
    hz, levels = _spectrum(clip)
    loud, edge_hz = np.percentile(levels, 95, axis=1), measured["upper_edge_hz"]
    below, above = loud[(hz > 0.6 * edge_hz) & (hz < 0.9 * edge_hz)], loud[hz > 1.2 * edge_hz]
    if not len(above):
        return f"its sample rate is {clip.rate_hz} Hz"
    if (fall_db := np.median(below) - np.median(above)) >= 30:
        return f"the spectrum falls {fall_db:.0f} dB at {edge_hz:.0f} Hz"
    return None


_MEASUREMENTS = {"hum": _hum, "noise": _noise, "clipping": _clipping, "band_limited": _band_limited}


def proof_of(kind, measured, clip):
    """What shows that a defect is really in the clip; None if nothing here does."""
    return _MEASUREMENTS[kind](clip, measured) if kind in _MEASUREMENTS else None


def _pitch_hz(clip):
    """The median of the plainly periodic loud frames, by autocorrelation."""
    size = round(FRAME_S * clip.rate_hz)
    frames = clip.samples[: len(clip.samples) // size * size].reshape(-1, size)
    frames = frames[frames.var(axis=1) >= np.median(frames.var(axis=1))]
    likeness = np.fft.irfft(abs(np.fft.rfft(frames, 2 * size)) ** 2)[:, :size]
    shortest, longest = clip.rate_hz // 450, clip.rate_hz // 70
    lags = shortest + likeness[:, shortest:longest].argmax(axis=1)
    is_periodic = likeness[np.arange(len(lags)), lags] > 0.5 * likeness[:, 0]
    return np.median(clip.rate_hz / lags[is_periodic]) if is_periodic.any() else np.nan


def _casting(reference, dub):
    """Men mostly speak under 165 Hz, and women over it."""
    theirs, own = _pitch_hz(reference), _pitch_hz(dub)
    low, high = sorted((theirs, own))
    if low < 165 < high and high > 1.3 * low:
        return f"it is pitched at {own:.0f} Hz, and its reference at {theirs:.0f} Hz"
    return None


def _proof(finding, job):
    if finding.kind == "voice_mismatch":
        return _casting(job.line.reference.clip, job.dubs[0].clip)
    return proof_of(finding.kind, finding.evidence, job.dubs[0].clip)


def _figures(lines):
    """Each line is a list of its findings' severities."""
    counts = np.array([len(line) for line in lines])
    flagged = sum(any(severity != "minor" for severity in line) for line in lines)
    share = stats.binomtest(flagged, len(lines)).proportion_ci(method="wilson")
    means = np.random.default_rng(0).choice(counts, (RESAMPLES, len(counts))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    return (
        f"major {flagged / len(lines):.2f} [{share.low:.2f}, {share.high:.2f}], "
        f"findings a line {counts.mean():.2f} [{low:.2f}, {high:.2f}]"
    )


def measure(folder, split, profile):
    judge, real = dubjudge.AcousticJudge(), []
    every, unproven, kinds = defaultdict(list), defaultdict(list), defaultdict(Counter)
    for row in read_manifest(folder / "manifest.jsonl"):
        if row.extra["split"] != split:
            continue
        job, corpus = prepare_row(row, profile), row.extra["corpus"]
        findings = job.run(judge).findings
        kinds[corpus].update(f"{f.kind} ({f.severity})" for f in findings)
        findings = [f for f in findings if f.dimension != "timing"]
        proofs = [(f, _proof(f, job)) for f in findings]
        real += [f"{row.id}: {f.kind} ({f.severity}): {proof}" for f, proof in proofs if proof]
        for group in (corpus, "all"):
            every[group].append([f.severity for f in findings])
            unproven[group].append([f.severity for f, proof in proofs if not proof])
    figures = {
        group: {
            "lines": len(lines),
            "every_finding": _figures(lines),
            "without_the_real": _figures(unproven[group]),
            "kinds": dict(kinds[group].most_common()),
        }
        for group, lines in every.items()
    }
    return figures | {"real": real}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", choices=("train", "test"), default="test")
    parser.add_argument("--profile", type=load_profile, default="dub")
    print(json.dumps(measure(**vars(parser.parse_args())), indent=1))
