"""The share of translations that `dubjudge.check_script` does not pass, by corpus and error.

    python -m benchmarks.meaning_agreement MANIFEST [--split test] [--corpus game] [--out FILE]

MANIFEST is JSON Lines with a script's columns, and `corpus`, `split` and `error`, which is null for
a right translation. Each interval is Wilson's, at 95%, and takes the rows to be independent.
"unchecked" counts the rows that do not pass only because they could not be checked.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from pathlib import Path

from scipy.stats import binomtest

import dubjudge
from benchmarks.batch_speed import write_rows


def measure(rows: list[dict], out: Path | None = None) -> list[dict]:
    with tempfile.TemporaryDirectory() as folder:
        write_rows(rows, manifest := Path(folder, "script.jsonl"))
        lines = dubjudge.check_script(manifest, out=out)
    groups = defaultdict(list)
    for row, line in zip(rows, lines, strict=True):
        kinds = {finding.kind for finding in line.findings if finding.severity != "minor"}
        groups[row["corpus"], row["error"] or "(right)"].append(kinds)
    figures = []
    for (corpus, error), group in sorted(groups.items()):
        share = binomtest(sum(map(bool, group)), len(group))
        figures.append(
            {
                "corpus": corpus,
                "error": error,
                "not_passed": share.k,
                "rows": share.n,
                "share": round(share.statistic, 3),
                "interval": [round(float(x), 3) for x in share.proportion_ci(method="wilson")],
                "unchecked": group.count({"unassessed"}),
            }
        )
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--split", default="test", help='or "all"')
    parser.add_argument("--corpus")
    parser.add_argument("--out", type=Path, help="gets each row's result")
    given = parser.parse_args()
    rows = [
        row
        for row in map(json.loads, given.manifest.read_bytes().splitlines())
        if given.split in ("all", row.get("split")) and given.corpus in (None, row["corpus"])
    ]
    if not rows:
        parser.error("no row has that split and corpus")
    if given.out and given.out.exists() and given.out.samefile(given.manifest):
        parser.error("--out is the manifest")
    for figure in measure(rows, given.out):
        print(json.dumps(figure))
