"""How many of the acoustic judge's errors are among the rows that `--escalate` would send.

No language model is needed. An error is a row whose winner is not its label: the overall one, or
else that of the only dimension that is labelled.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from scipy.stats import hypergeom

import dubjudge
from dubjudge.evaluation.results import results_by_id
from dubjudge.judges.escalation import need_of, neediest
from dubjudge.judges.profiles import load_profile


def is_error(verdict: dubjudge.Verdict, labels: dict[str, str]) -> bool:
    if "overall" in labels:
        return verdict.overall.winner != labels["overall"]
    return len(labels) == 1 and any(
        getattr(verdict.dimensions, name).winner != label for name, label in labels.items()
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.escalation", description=__doc__)
    parser.add_argument("manifest", type=Path, help="a labelled set of pairs, as JSON Lines")
    parser.add_argument("--verdicts", type=Path, help="from `dubjudge batch`; else they are made")
    parser.add_argument("--share", type=float, default=0.2)
    options = parser.parse_args()

    rows = map(json.loads, options.manifest.read_text(encoding="utf-8").splitlines())
    labels = {row["id"]: row.get("labels") or {} for row in rows}
    stored = options.verdicts and results_by_id(options.verdicts).values()
    results = stored or dubjudge.batch(options.manifest)
    verdicts = {each.id: each for each in results if isinstance(each, dubjudge.Verdict)}
    profile = load_profile("dub")
    needs = {name: need_of(verdict, profile) for name, verdict in verdicts.items()}
    sent = neediest(needs, options.share)
    errors = {name for name, verdict in verdicts.items() if is_error(verdict, labels[name])}

    print(f"{len(verdicts)} rows, {np.count_nonzero(list(needs.values()))} in need, ", end="")
    print(f"{len(sent)} sent ({len(sent) / len(verdicts):.3f}), {len(errors)} errors")
    if errors:
        caught = len(errors & sent)
        at_random = hypergeom(len(verdicts), len(errors), int(options.share * len(verdicts)))
        print(f"errors among those sent: {caught} ({caught / len(errors):.2f})")
        print(f"among a random {options.share:g}: {at_random.mean() / len(errors):.2f}")
        print(f"chance of as many at random: {at_random.sf(caught - 1):.2g}")


if __name__ == "__main__":
    main()
