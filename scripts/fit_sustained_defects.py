"""Fit the network that rates noise, reverb, resynthesis, dullness and thinness.

usage: python -m scripts.fit_sustained_defects DATA [--speech FOLDER] [--hold-out NAME ...]

DATA holds the sets `lines`, `emotion`, `pronunciation` and `quality`; only `train` rows that allow
commercial use are read. FOLDER adds clean synthetic speech, which is no defect. Labels are by
construction. `--hold-out` leaves speakers or recipes out of the fit, and reports on them.
"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import soundfile
import torch
from torch import nn

from dubjudge.audio.resample import resample
from dubjudge.evidence.artifacts.texture import DILATIONS, RATE_HZ, WEIGHTS_PATH, loud_level_db
from scripts.sustained_examples import Source, make_example, make_ring_example

SEED = 0
WIDTH = 48
CROP_STEPS = 100
BATCH = 32
# Every line of the game was released with a reverb effect on it.
GAME_REVERB = 0.8


class Network(nn.Module):
    """The trainable twin of `_texture_network._rate_piece`."""

    def __init__(self, step_size, spread_size):
        super().__init__()
        self.entry = nn.Linear(step_size, WIDTH)
        self.blocks = nn.ModuleList(nn.Linear(3 * WIDTH, WIDTH) for _ in DILATIONS)
        self.summary = nn.Linear(2 * WIDTH + spread_size, 96)
        self.whole = nn.Linear(96, 4)
        self.local, self.context = nn.Linear(WIDTH, 32), nn.Linear(96, 32)
        self.noise = nn.Linear(32, 1)

    def forward(self, steps, spread):
        hidden = self.entry(steps).relu()
        for block, dilation in zip(self.blocks, DILATIONS, strict=True):
            padded = nn.functional.pad(hidden, (0, 0, dilation, dilation))
            around = [padded[:, : hidden.shape[1]], hidden, padded[:, 2 * dilation :]]
            hidden = hidden + block(torch.cat(around, 2)).relu()
        mean = hidden.mean(1)
        deviation = ((hidden - mean[:, None]).square().mean(1) + 1e-3).sqrt()
        summary = self.summary(torch.cat([mean, deviation, spread], 1)).relu()
        local = (self.local(hidden) + self.context(summary)[:, None]).relu()
        return self.noise(local)[..., 0], self.whole(summary)


def load(path, speaker, **known):
    samples, rate_hz = soundfile.read(path, dtype="float32")
    samples = resample(samples, rate_hz, RATE_HZ)
    sounding = np.flatnonzero(np.abs(samples) > 10 ** ((loud_level_db(samples) - 55) / 20))
    return Source(samples[sounding[0] : sounding[-1] + 1], speaker, **known)


def recorded_sources(data):
    def train_rows(name):
        lines = (data / name / "manifest.jsonl").read_text(encoding="utf-8").splitlines()
        return [row for row in map(json.loads, lines) if row["split"] == "train"]

    for row in train_rows("lines"):
        reverb = GAME_REVERB if row["corpus"] == "game" else 0.0
        yield load(data / "lines" / row["a"], row["speaker"], reverb=reverb)
        yield load(data / "lines" / row["reference"], row["source_speaker"], reverb=reverb)
    for row in train_rows("emotion"):
        if row["commercial_use"]:
            yield load(data / "emotion" / row["audio"], row["speaker"])
    for row in train_rows("pronunciation"):
        yield load(data / "pronunciation" / row["audio"], "learners", studio=False)
    for row in train_rows("quality"):
        if row["condition"] == "Reference":
            yield load(data / "quality" / row["audio"], "codec test")


def synthetic_sources(folder):
    paths = sorted(path for path in folder.iterdir() if path.suffix in {".wav", ".flac"})
    return [load(path, "synthetic voices") for path in paths]


def make_examples(sources, count, seed, hard=False):
    """Examples drawn so that a speaker with many recordings does not crowd out the others."""
    rng = np.random.default_rng(seed)
    sources = [source for source in sources if len(source.samples) > 0.7 * RATE_HZ]
    recordings = Counter(source.speaker for source in sources)
    odds = np.array([recordings[source.speaker] ** -0.4 for source in sources])
    if hard:
        # A fault on top of a room's own sound is the hardest to tell.
        odds *= [3 if source.reverb else 1 for source in sources]
    drawn = rng.choice(len(sources), count, p=odds / odds.sum())
    return [make_example(sources[index], sources, rng, hard) for index in drawn]


def make_ring_examples(sources, seed):
    rng = np.random.default_rng(seed)
    return [make_ring_example(each, rng) for each in sources if len(each.samples) > 0.7 * RATE_HZ]


def scaling_of(examples):
    steps = np.concatenate([each.steps for each in examples[::10]]).astype(np.float32)
    spreads = np.stack([each.spread for each in examples])
    return {
        "step_mean": steps.mean(0),
        "step_scale": steps.std(0),
        "spread_mean": spreads.mean(0),
        "spread_scale": spreads.std(0),
    }


def tensors(batch, scaling, rng=None):
    """The batch at its shortest length, or with `rng` a random crop of that."""
    length = min(len(each.steps) for each in batch)
    start = rng.integers(max(1, length - CROP_STEPS + 1)) if rng else 0
    kept = slice(start, min(length, start + CROP_STEPS) if rng else length)
    steps = torch.from_numpy(np.stack([each.steps[kept] for each in batch])).float()
    spread = np.stack([each.spread for each in batch])
    return (
        steps.sub_(torch.tensor(scaling["step_mean"])).div_(torch.tensor(scaling["step_scale"])),
        torch.from_numpy((spread - scaling["spread_mean"]) / scaling["spread_scale"]),
        torch.from_numpy(np.stack([each.noise[kept] for each in batch])),
        torch.from_numpy(np.stack([each.whole for each in batch])),
    )


def loss_of(predicted, labels):
    """Huber's loss where the label is known; anything under zero counts as zero."""
    free = labels.isnan() | ((labels == 0) & (predicted < 0))
    error = torch.where(free, 0, predicted - labels.nan_to_num())
    return nn.functional.huber_loss(error, torch.zeros_like(error), delta=0.5)


def fit(examples, scaling, epochs):
    rng = np.random.default_rng(SEED)
    torch.manual_seed(SEED)
    network = Network(examples[0].steps.shape[1], len(examples[0].spread))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.15, fused=True)
    count = len(examples) // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, epochs * count, pct_start=0.1)
    lengths = np.array([len(each.steps) for each in examples])
    for epoch in range(epochs):
        order, total = np.argsort(lengths + rng.uniform(0, 4, len(lengths))), 0.0
        for index in rng.permutation(count):
            batch = [examples[each] for each in order[index * BATCH : (index + 1) * BATCH]]
            steps, spread, noise, whole = tensors(batch, scaling, rng)
            # A random offset for each take keeps the network from knowing voices by their means.
            steps += 0.15 * torch.randn(len(batch), 1, steps.shape[2] // 2).repeat(1, 1, 2)
            rated_noise, rated_whole = network(steps, spread + 0.1 * torch.randn_like(spread))
            loss = 1.5 * loss_of(rated_noise, noise) + 4 * loss_of(rated_whole, whole)
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            total += loss.item() / count
        print(f"epoch {epoch + 1}: loss {total:.3f}", flush=True)
    return network


@torch.no_grad()
def report(network, examples, scaling):
    """For each recipe, the share of examples rated 1 or more above the take's own reverb."""
    rated = defaultdict(list)
    for example in examples:
        noise, whole = network(*tensors([example], scaling)[:2])
        strengths = [float(noise.quantile(0.85)), *whole[0].tolist()]
        strengths[1] -= GAME_REVERB * ("fish" in example.speaker)
        rated[example.recipe].append(strengths)
    print(f"{'held out':16} count  noise, reverb, synthetic, dull, thin")
    for recipe, rows in sorted(rated.items()):
        print(f"{recipe:16} {len(rows):5}  {np.mean(np.array(rows) >= 1, axis=0).round(2)}")


def fit_and_save(examples, held_out, epochs, path):
    kept = [each for each in examples if not {each.speaker, each.recipe} & held_out]
    scaling = scaling_of(kept)
    network = fit(kept, scaling, epochs)
    weights = {name: each.half().numpy() for name, each in network.state_dict().items()}
    np.savez_compressed(path, **weights, **scaling)
    if held_out:
        report(network, [e for e in examples if {e.speaker, e.recipe} & held_out], scaling)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--speech", type=Path)
    parser.add_argument("--hold-out", nargs="*", default=[])
    parser.add_argument("--epochs", type=int, default=16)
    parser.add_argument("--out", type=Path, default=WEIGHTS_PATH)
    options = parser.parse_args()
    sources = list(recorded_sources(options.data))
    examples = [each for seed in (0, 1) for each in make_examples(sources, 4000, seed)]
    examples += make_examples(sources, 3600, 2, hard=True)
    if options.speech:
        examples += make_examples(synthetic_sources(options.speech), 1200, 3)
    examples += make_ring_examples(sources, 4)
    fit_and_save(examples, set(options.hold_out), options.epochs, options.out)


if __name__ == "__main__":
    main()
