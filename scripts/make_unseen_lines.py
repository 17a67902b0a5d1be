"""Write a manifest for `dubjudge faults` from RAVDESS, which nothing was fitted on.

usage: python -m scripts.make_unseen_lines DATA OUT.jsonl

Each take's reference is another actor of the same sex, reading the same sentence with the same
emotion at about the same length. These are not dubs, but they are approved takes in new voices.
"""

import json
import sys
from pathlib import Path

from scripts.training_data import evidence_of, read_rows

MAX_LENGTH_RATIO = 1.12
ALIKE = ("sex", "sentence", "emotion")


def unseen_lines(folder):
    rows = [r for r in read_rows(folder) if r["corpus"] == "ravdess"]

    def length_s(row):
        return evidence_of(folder / row["audio"]).activity.extent.duration_s

    for row in rows:
        others = (
            other
            for other in rows
            if all(other[key] == row[key] for key in ALIKE)
            and other["speaker"] != row["speaker"]
            and 1 / MAX_LENGTH_RATIO <= length_s(other) / length_s(row) <= MAX_LENGTH_RATIO
        )
        if reference := next(others, None):
            yield {
                "id": row["id"],
                "reference": str(folder / reference["audio"]),
                "a": str(folder / row["audio"]),
                **dict.fromkeys(("source_language", "target_language"), row["language"]),
                **dict.fromkeys(("source_text", "target_text"), row["text"]),
                "speaker": row["speaker"],
            }


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    data, out = (Path(argument).resolve() for argument in sys.argv[1:])
    with out.open("w", encoding="utf-8") as manifest:
        for line in unseen_lines(data / "emotion"):
            print(json.dumps(line, ensure_ascii=False), file=manifest)
