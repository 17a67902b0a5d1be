"""How often the acoustic `naturalness` judge prefers the clip that listeners did.

usage: python benchmarks/naturalness_agreement.py FOLDER

FOLDER holds a manifest of pairs with `winner` and `corpus`. Each pair is rated in both orders.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

from scipy.stats import binomtest

import dubjudge
from dubjudge.audio.decode import load_clip
from dubjudge.evidence.cache import EvidenceCache
from dubjudge.evidence.clip_evidence import ClipEvidence


def main(folder):
    lines = (folder / "manifest.jsonl").read_text(encoding="utf-8").splitlines()
    outcomes = defaultdict(list)
    for row in map(json.loads, lines):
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
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
