"""Say, by measurement, which of two readings of a text sounds more natural."""

from pathlib import Path

import dubjudge

CLIPS = Path(__file__).parent / "clips"

preference = dubjudge.rate_naturalness(
    CLIPS / "keys.accent.es.flac",
    CLIPS / "keys.b.es.flac",
    "Prometiste dejarme las llaves. Dime por qué la puerta sigue cerrada.",
    language="es",
)
print(f"A: {preference.a.scores}\nB: {preference.b.scores}")
print(f"Winner: {preference.winner} (p_a {preference.p_a:.2f}). {preference.rationale}")
