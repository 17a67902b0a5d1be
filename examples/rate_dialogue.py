"""Choose the better of two spoken replies.

Usage: python examples/rate_dialogue.py MODEL
MODEL is a language model (Qwen/Qwen2.5-Omni-7B) or a reward head (MYJOKERML/SDiaReward-7B).
"""

import sys
from pathlib import Path

import dubjudge

CLIPS = Path(__file__).parent / "clips"
REPLY = "Prometiste dejarme las llaves. Dime por qué la puerta sigue cerrada."

if len(sys.argv) != 2:
    sys.exit(__doc__)
with dubjudge.OmniJudge(model=sys.argv[1]) as judge:
    preference = dubjudge.rate_dialogue(
        [{"text": "¿Qué te pasa? Te noto enfadada."}],
        a={"audio": CLIPS / "keys.a.es.flac", "text": REPLY},
        b={"audio": CLIPS / "keys.b.es.flac", "text": REPLY},
        language="es",
        judge=judge,
    )
print(f"A: {preference.a.scores}\nB: {preference.b.scores}\nWinner: {preference.winner}")
