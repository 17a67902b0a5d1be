"""Fit the head that finds mistranslations. It takes about twenty CPU-minutes.

usage: python -m scripts.fit_mistranslation DATA

It learns from the `train` rows of `demetr` and `game`, and from faults planted in the latter. It
prints what each cut point would flag among rows that were left out, for `judges/cut_points.py`.
"""

import json
import sys
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from benchmarks.dialogue.planting import plant_faults
from dubjudge.evidence import mistranslation
from dubjudge.evidence.mistranslation import SORTS, UNMATCHED, clause_means, line_features, weigh
from dubjudge.models.entailment import read_pair

SORT_OF = {"antonym": "opposite", "ne_replaced": "name"}
PLANTED_OF_EACH = 260
# Negations and opposites are the hardest to learn, so there are more of them.
PLANTED_REVERSALS = 500
EPOCHS, BATCH, FOLDS = 6, 32, 4
# Logits by which a line is taken to be right before anything is learnt.
PRIOR = 6.0
# Adapters change names and drop clauses far more often than they reverse a meaning, so these are
# taken off each side's logits for a negation, an opposite, a name and an unmatched clause.
ALLOWANCES = np.array([0.0, 0.0, 0.5, 1.0], dtype=np.float32)


def read_examples(data):
    lines = (data / "meaning/manifest.jsonl").read_bytes().splitlines()
    rows = [r for r in map(json.loads, lines) if r["split"] == "train" and r["corpus"] != "ted"]
    dialogue = [row for row in rows if row["corpus"] == "game"]
    rows += plant_faults(dialogue, PLANTED_OF_EACH, seed=1)
    rows += (r for r in plant_faults(dialogue, PLANTED_REVERSALS, 2) if r["error"] in SORTS[:2])
    rows = [row | {"error": SORT_OF.get(row["error"], row["error"])} for row in rows]
    pairs = {(r["source_text"], r["target_text"]): r for r in rows if r["error"] in (None, *SORTS)}
    return [row | {"sides": read_pair(*pair)} for pair, row in pairs.items()]


def fold_of(row):
    """A sentence, or a game's level, stays whole."""
    group = row["source_text"] if row["corpus"] == "demetr" else row["id"].split("/")[1]
    return zlib.adler32(group.encode()) % FOLDS


def loss_of(row, scores, line):
    """Where the words at fault are known, only their tokens count for the right answer."""
    anywhere, in_place = [], []
    for side, own, known in zip(row["sides"], scores, ("in_source", "in_target"), strict=True):
        unmatched = torch.from_numpy(clause_means(len(own))) @ own[:, UNMATCHED:]
        own = torch.hstack([own[:, :UNMATCHED], unmatched])
        start, end = row.get(known) or (0, np.inf)
        is_inside = torch.from_numpy((side.places[:, 0] < end) & (side.places[:, 1] > start))
        anywhere.append(own.logsumexp(0))
        in_place.append(own[is_inside].logsumexp(0))

    def logits(totals):
        totals = torch.stack(totals) + line
        return torch.cat([torch.zeros(1), totals[:, :UNMATCHED].sum(0), totals[:, UNMATCHED]])

    return logits(anywhere).logsumexp(0) - logits(in_place)[(None, *SORTS).index(row["error"])]


def fit(rows):
    torch.manual_seed(0)
    sample = np.vstack([side.states for row in rows[::8] for side in row["sides"]])
    mean, spread = sample.mean(0), sample.std(0)
    tokens, line = torch.nn.Linear(len(mean), UNMATCHED + 1), torch.nn.Linear(5, UNMATCHED + 1)
    line.bias.data = -PRIOR * torch.tensor([0.5] * UNMATCHED + [1.0])
    optimiser = torch.optim.AdamW(
        [
            {"params": tokens.parameters(), "lr": 2e-3, "weight_decay": 3.0},
            {"params": line.parameters(), "lr": 2e-2, "weight_decay": 0.0},
        ]
    )
    order = torch.cat([torch.randperm(len(rows)) for _ in range(EPOCHS)]).split(BATCH)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, len(order))
    for picked in order:
        batch = [rows[index] for index in picked]
        states = [side.states for row in batch for side in row["sides"]]
        scores = tokens(torch.from_numpy((np.vstack(states) - mean) / spread))
        scores = scores.split([len(each) for each in states])
        lines = line(torch.from_numpy(np.array([line_features(row["sides"]) for row in batch])))
        losses = [loss_of(row, scores[2 * n : 2 * n + 2], lines[n]) for n, row in enumerate(batch)]
        optimiser.zero_grad()
        torch.stack(losses).mean().backward()
        optimiser.step()
        schedule.step()
    scaled = tokens.weight.detach().numpy().T / spread[:, None]
    return {
        "tokens": scaled,
        "token_bias": tokens.bias.detach().numpy() - mean @ scaled,
        "line": line.weight.detach().numpy().T,
        "line_bias": line.bias.detach().numpy() - ALLOWANCES,
    }


def cross_validate(rows):
    """Each row with the suspicion of a head that never saw its fold."""
    for fold in range(FOLDS):
        weights = fit([row for row in rows if fold_of(row) != fold])
        for row in (row for row in rows if fold_of(row) == fold):
            yield row, weigh(row["source_text"], row["target_text"], row["sides"], weights)


def print_rates(weighed):
    groups, cuts = defaultdict(list), np.arange(0.0, 4.5, 0.5)
    for row, suspicion in weighed:
        groups[f"{row['corpus']} {row['error'] or 'right'}"].append(suspicion.log_odds)
    print(f"{'log-odds from':20}", *(f"{cut:5.1f}" for cut in cuts))
    for name, odds in sorted(groups.items()):
        print(f"{name:20}", *(f"{np.mean(np.array(odds) >= cut):5.3f}" for cut in cuts))


if __name__ == "__main__":
    torch.set_flush_denormal(True)  # or the scores of unlikely tokens slow it tenfold
    examples = read_examples(Path(sys.argv[1]))
    print_rates(cross_validate(examples))
    np.savez_compressed(mistranslation.WEIGHTS_PATH, **fit(examples))
