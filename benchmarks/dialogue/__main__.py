"""Plant translation faults in short dialogue. The labels are by construction.

    python -m benchmarks.dialogue DATA/meaning/manifest.jsonl OUT.jsonl --split test --each 100

It takes the `game` rows, which are English with a released translation. The fault goes into either
text, and that text then plays the translation, so both directions occur.
"""

import argparse
import json
from pathlib import Path

from benchmarks.dialogue.planting import plant_faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--each", type=int, default=100, help="Rows of each sort of fault.")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    rows = map(json.loads, given.manifest.read_text(encoding="utf-8").splitlines())
    lines = [row for row in rows if (row["corpus"], row["split"]) == ("game", given.split)]
    planted = plant_faults(lines, given.each, given.seed)
    text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in planted)
    given.out.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
