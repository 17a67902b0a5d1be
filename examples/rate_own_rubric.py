"""Rate a manifest under a team's own rubric, rubrics/announcement.toml.

Usage: python examples/rate_own_rubric.py MODEL
MODEL is a language model, such as Qwen/Qwen2.5-Omni-7B.
"""

import sys
from pathlib import Path

import dubjudge

RUBRICS = Path(__file__).parent / "rubrics"

if len(sys.argv) != 2:
    sys.exit(__doc__)
with dubjudge.OmniJudge(model=sys.argv[1]) as judge:
    rows = RUBRICS / "announcements.jsonl"
    for result in dubjudge.rate(RUBRICS / "announcement.toml", rows, judge=judge):
        match result:
            case dubjudge.Rating():
                print(f"{result.id}: {result.scores}")
            case dubjudge.Preference():
                print(f"{result.id}: winner {result.winner}")
            case dubjudge.RowError():
                print(f"{result.id}: not rated: {result.error}")
