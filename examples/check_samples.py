"""Check audio that is already in memory, as a speech synthesiser's output is."""

from pathlib import Path

import soundfile

import dubjudge

CLIPS = Path(__file__).parent / "clips"
samples, rate_hz = soundfile.read(CLIPS / "keys.a.es.flac")

assessment = dubjudge.check(CLIPS / "keys.en.flac", (samples, rate_hz), target_language="es")
print(f"Status: {assessment.status}")
for finding in assessment.findings:
    print(f"{finding.start_s:5.2f} s  {finding.severity:8}  {finding.kind}: {finding.fix}")
