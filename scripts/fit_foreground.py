"""Fit the network that tells a voice from its background. It takes about four CPU-minutes.

usage: python -m scripts.fit_foreground DATA
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from dubjudge.audio.frames import mask_of
from dubjudge.evidence import foreground
from dubjudge.evidence.activity import detect
from dubjudge.evidence.foreground import BANDS, DILATIONS, RATE_HZ, STEP, UNIT_DB
from scripts.background_examples import (
    at_working_level,
    background,
    dialogue,
    samples_at,
    take_at,
)
from scripts.training_data import read_rows

# Those whose licences allow it.
CORPORA = ("prompts", "game", "gcompris", "hedgewars", "emodb")
EXAMPLES = 2200
WIDTH = 48
UPDATES, ROWS, ROW_STEPS = 3000, 12, 300
# Left out, so that the thresholds and the allowances for error can be set on unheard backgrounds.
HELD_OUT_BEDS = ("warzone2100_track22", "hedgewars_Sheep", "lincity_Recycle3")
HELD_OUT_SHARE = 8  # one take in so many
# A fainter background is as good as none.
FAINTEST_DB = -50.0


def speech_paths(data):
    """To fit on, and held out."""
    paths = {
        data / name / row[key]
        for name, keys in (
            ("lines", ("reference", "a")),
            ("approved", ("reference", "a")),
            ("emotion", ("audio",)),
        )
        for row in read_rows(data / name)
        if row["split"] == "train" and row["corpus"] in CORPORA
        for key in keys
    }
    held_out = sorted(paths)[::HELD_OUT_SHARE]
    return sorted(paths.difference(held_out)), held_out


def beds_of(data, kind):
    return [
        samples_at(data / "beds" / row["audio"])
        for row in read_rows(data / "beds")
        if (row["split"], row["kind"]) == ("train", kind) and row["id"] not in HELD_OUT_BEDS
    ]


def example(takes, music, effects, rng):
    """A row per step: the features, whether it is speech, the background's level, and a 1."""
    take, draw = dialogue(takes, rng), rng.random()
    voice, speech = at_working_level(take.samples), take.speech
    under = np.zeros_like(voice)
    if draw > 0.14:
        under_db = rng.uniform(-2, 24) if draw < 0.85 else rng.uniform(24, 50)
        under = background(len(voice), music, effects, takes, rng) * 0.1 * 10 ** (-under_db / 20)
    if 0.14 < draw < 0.2:
        voice, speech = 0 * voice, ()
    mixed = (voice + under).astype(np.float32)
    detected = detect(at_working_level(mixed) * np.float32(10 ** (rng.uniform(-9, 3) / 20)))
    features, peak_dbfs = foreground.describe(mixed, detected)
    level_db = 10 * np.log10(foreground.speech_band_power(under) + 1e-12) - peak_dbfs
    is_speech = mask_of(speech, len(features), STEP / RATE_HZ)
    targets = [is_speech, np.maximum(level_db, FAINTEST_DB) / UNIT_DB, np.ones(len(features))]
    # The empty rows keep one example from the next, as the padding does at the ends of a clip.
    rows = np.pad(np.column_stack([features, *targets]), ((0, max(DILATIONS)), (0, 0)))
    return rows.astype(np.float16)


def examples(data):
    rng = np.random.default_rng(0)
    takes = [take for path in speech_paths(data)[0] if (take := take_at(path))]
    music, effects = beds_of(data, "music"), beds_of(data, "effects")
    return np.concatenate([example(takes, music, effects, rng) for _ in range(EXAMPLES)])


def outputs_of(weights, features, is_real):
    state = features @ weights["first"] + weights["first_bias"]
    for layer, reach in enumerate(DILATIONS):
        padded = functional.pad(state.relu() * is_real, (0, 0, reach, reach))
        taps = torch.cat([padded[:, tap * reach :][:, :ROW_STEPS] for tap in range(3)], dim=2)
        state = state + taps @ weights["layers"][layer] + weights["layer_biases"][layer]
    return state.relu() @ weights["last"] + weights["last_bias"]


def fit(rows):
    torch.manual_seed(0)
    rows, inputs = torch.from_numpy(rows), rows.shape[1] - 3
    weights = {
        "first": torch.randn(inputs, WIDTH) / inputs**0.5,
        "first_bias": torch.zeros(WIDTH),
        "layers": torch.randn(len(DILATIONS), 3 * WIDTH, WIDTH) * 0.4 / (3 * WIDTH) ** 0.5,
        "layer_biases": torch.zeros(len(DILATIONS), WIDTH),
        "last": torch.randn(WIDTH, 2) * 0.02,
        "last_bias": torch.tensor([0.5, -1.0]),
    }
    optimiser = torch.optim.AdamW([w.requires_grad_() for w in weights.values()], weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 5e-3, total_steps=UPDATES, pct_start=0.1
    )
    losses = []
    for update in range(1, UPDATES + 1):
        batch = rows[torch.randint(len(rows) - ROW_STEPS, (ROWS, 1)) + torch.arange(ROW_STEPS)]
        features, is_speech, level, is_real = batch.float().split([inputs, 1, 1, 1], dim=2)
        # In a track, the peak that levels are taken against may be another line's, or a bang's.
        gain = (torch.rand(ROWS, 1, 1) ** 2 * -15 + 2) / UNIT_DB
        levels = features[..., : 3 * BANDS]
        levels.add_(gain).clamp_(min=1.5 - foreground.RANGE_DB / UNIT_DB)
        odds, guess = outputs_of(weights, features, is_real).split(1, dim=2)
        wrong = functional.binary_cross_entropy_with_logits(odds, is_speech, reduction="none")
        wanted = (level + gain).clamp(min=FAINTEST_DB / UNIT_DB)
        wanted[level <= FAINTEST_DB / UNIT_DB] = FAINTEST_DB / UNIT_DB
        off = functional.smooth_l1_loss(guess, wanted, reduction="none", beta=0.2)
        parts = torch.stack([(each * is_real).sum() / is_real.sum() for each in (wrong, off)])
        optimiser.zero_grad()
        (parts[0] + 0.4 * parts[1]).backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        optimiser.step()
        schedule.step()
        losses.append(parts.detach().numpy())
        if update % 500 == 0:
            print(update, np.mean(losses[-500:], axis=0).round(3), flush=True)
    return {name: w.detach().numpy().astype(np.float16) for name, w in weights.items()}


if __name__ == "__main__":
    np.savez_compressed(foreground.WEIGHTS_PATH, **fit(examples(Path(sys.argv[1]))))
