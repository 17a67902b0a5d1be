"""Judge every row of a manifest, acting on each result as it arrives."""

from pathlib import Path

import dubjudge

for result in dubjudge.batch(Path(__file__).parent / "clips" / "manifest.jsonl"):
    match result:
        case dubjudge.Verdict():
            a, b = result.candidates.a, result.candidates.b
            print(f"{result.id}: winner {result.overall.winner} (A {a.status}, B {b.status})")
        case dubjudge.Assessment():
            print(f"{result.id}: {result.status}")
        case dubjudge.RowError():
            print(f"{result.id}: not judged: {result.error}")
