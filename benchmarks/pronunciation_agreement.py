"""How well `scores.pronunciation` agrees with experts, on the `test` rows of speechocean762.

usage: python benchmarks/pronunciation_agreement.py FOLDER

The clips have no source line, and pronunciation uses none, so each is checked against one example.
"""

import json
import sys
from pathlib import Path

import numpy as np

import dubjudge
from dubjudge.audio.decode import load_clip
from dubjudge.judges.acoustic.calibration import shipped_calibration
from dubjudge.judges.acoustic.decision import decide_dimension
from dubjudge.judges.base import Line, Take
from dubjudge.judges.profiles import load_profile

REFERENCE = Path(__file__).resolve().parent.parent / "examples" / "clips" / "keys.b.es.flac"
MIN_GAP_POINTS = 3
RESAMPLES = 2000


def measure(folder):
    """Each figure with its 95% interval over speakers."""
    rows = map(json.loads, (folder / "manifest.jsonl").read_text(encoding="utf-8").splitlines())
    rows = [row for row in rows if row["split"] == "test"]
    judge, model = dubjudge.AcousticJudge(), shipped_calibration().dimensions["pronunciation"]
    line = Line(Take(load_clip(REFERENCE)), load_profile("dub"), "es", "en")
    takes = (Take(load_clip(folder / row["audio"]), row["text"]) for row in rows)
    appraisals = judge.appraise_dubs(line, *takes)
    scores = np.array([each.candidate.scores.pronunciation for each in appraisals])
    experts = np.array([row["accuracy"] for row in rows])
    opinions = [each.opinions["pronunciation"] for each in appraisals]
    wins = np.array(
        [
            [decide_dimension("pronunciation", a, b, model).verdict.winner == "A" for b in opinions]
            for a in opinions
        ]
    )
    far_apart = experts[:, None] - experts[None] >= MIN_GAP_POINTS

    def figures(clips):
        grid = np.ix_(clips, clips)
        pearson = np.corrcoef(scores[clips], experts[clips])[0, 1]
        return pearson, wins[grid][far_apart[grid]].mean(), wins.T[grid][far_apart[grid]].mean()

    speakers = np.array([row["speaker"] for row in rows])
    groups = [np.flatnonzero(speakers == speaker) for speaker in np.unique(speakers)]
    draws = np.random.default_rng(0).integers(len(groups), size=(RESAMPLES, len(groups)))
    resampled = [figures(np.concatenate([groups[index] for index in draw])) for draw in draws]
    intervals = np.percentile(resampled, [2.5, 97.5], axis=0).T.round(2).tolist()
    names = ("pearson", "better_wins", "worse_wins")
    values = zip(names, figures(np.arange(len(rows))), intervals, strict=True)
    return {name: {"value": round(float(v), 3), "interval": i} for name, v, i in values}


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(json.dumps(measure(Path(sys.argv[1]))))
