"""Score one clip's quality by measurement, and list its faults."""

from pathlib import Path

import dubjudge

rating = dubjudge.rate_quality(Path(__file__).parent / "clips" / "keys.a.es.flac", language="es")
for name, score in rating.scores.items():
    print(f"{name}: {score}")
for finding in rating.findings:
    print(f"{finding.start_s:.2f} s, {finding.kind}: {finding.message}")
print(rating.description)
