"""Score how well a clip plays a role. For few-shot, see rubrics/roleplay-few-shot.toml.

Usage: python examples/rate_roleplay.py MODEL
MODEL is a language model, such as Qwen/Qwen2.5-Omni-7B.
"""

import sys
from pathlib import Path

import dubjudge

if len(sys.argv) != 2:
    sys.exit(__doc__)
with dubjudge.OmniJudge(model=sys.argv[1]) as judge:
    rating = dubjudge.rate_roleplay(
        Path(__file__).parent / "clips" / "keys.en.flac",
        role="A tenant who has been locked out, and is losing patience with the landlord.",
        language="en",
        judge=judge,
    )
print(f"Gates: {rating.gates}\nScores: {rating.scores}")
