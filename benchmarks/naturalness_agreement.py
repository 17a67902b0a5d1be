"""How often the acoustic `naturalness` judge prefers the clip that listeners did.

usage: python benchmarks/naturalness_agreement.py FOLDER [SPLIT]

FOLDER holds a manifest of pairs with `winner` and `corpus`. Each pair is rated in both orders.
With SPLIT, its rows are voice clones with `labels.naturalness`, `speaker` and no text.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

import dubjudge
from dubjudge.audio.decode import load_clip
from dubjudge.evidence.cache import EvidenceCache
from dubjudge.evidence.clip_evidence import ClipEvidence

RESAMPLES = 2000


def read_rows(folder):
    return map(json.loads, (folder / "manifest.jsonl").read_text(encoding="utf-8").splitlines())


def report_clones(folder, split):
    """Clips recur among a voice's pairs, so the interval is over voices."""
    outcomes = defaultdict(list)
    for row in read_rows(folder):
        if row["split"] == split and (wanted := row["labels"].get("naturalness")) in ("A", "B"):
            a, b = folder / row["a"], folder / row["b"]
            rated = dubjudge.rate_naturalness(a, b, language=row["target_language"])
            outcomes[row["speaker"]].append(rated.winner == wanted)
    counts = np.array([(sum(each), len(each)) for each in outcomes.values()])
    draws = np.random.default_rng(0).choice(counts, (RESAMPLES, len(counts))).sum(axis=1)
    low, high = np.percentile(draws[:, 0] / draws[:, 1], [2.5, 97.5])
    right, total = counts.sum(axis=0)
    print(f"agrees: {right} of {total} (95% over {len(counts)} voices: {low:.2f} to {high:.2f})")


def report_pairs(folder):
    outcomes = defaultdict(list)
    for row in read_rows(folder):
        a, b = folder / row["a"], folder / row["b"]
        wanted, language = row["winner"].upper(), row["language"]
        rated = dubjudge.rate_naturalness(a, b, row["text"], language=language)
        swapped = dubjudge.rate_naturalness(b, a, row["text"], language=language)
        textless = dubjudge.rate_naturalness(a, b, language=language)
        mos_a, mos_b = (ClipEvidence(load_clip(p), EvidenceCache()).quality_mos for p in (a, b))
        outcomes["agrees"].append(rated.winner == wanted)
        outcomes[f"agrees on {row['corpus']}"].append(rated.winner == wanted)
        outcomes["agrees, given no text"].append(textless.winner == wanted)
        outcomes["Distill-MOS agrees"].append(("A" if mos_a > mos_b else "B") == wanted)
        other = {"A": "B", "B": "A"}.get(swapped.winner, swapped.winner)
        mirrored = (swapped.b, swapped.a, round(1 - swapped.p_a, 3), other)
        outcomes["mirrors"].append(mirrored == (rated.a, rated.b, rated.p_a, rated.winner))
    for name, each in sorted(outcomes.items()):
        low, high = binomtest(sum(each), len(each)).proportion_ci(method="wilson")
        print(f"{name}: {sum(each)} of {len(each)} (Wilson 95%: {low:.2f} to {high:.2f})")


if __name__ == "__main__":
    if len(sys.argv) == 2:
        report_pairs(Path(sys.argv[1]))
    elif len(sys.argv) == 3:
        report_clones(Path(sys.argv[1]), sys.argv[2])
    else:
        sys.exit(__doc__)
