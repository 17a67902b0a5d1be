"""Choose between two Spanish takes of an English line, and print the report."""

from pathlib import Path

import dubjudge

CLIPS = Path(__file__).parent / "clips"
clips = [CLIPS / "keys.en.flac", CLIPS / "keys.a.es.flac", CLIPS / "keys.b.es.flac"]

verdict = dubjudge.compare(
    *clips,
    source_language="en",
    target_language="es",
    target_text="Prometiste dejarme las llaves. Dime por qué la puerta sigue cerrada.",
)
dubjudge.show(verdict, *clips)
print(f"\nOverall: {verdict.overall.winner}. On timing: {verdict.dimensions.timing.winner}.")
