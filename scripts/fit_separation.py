"""Fit the network that takes a shared bed out of a mix, on the `train` rows of lines and beds.

python -m scripts.fit_separation DATA
"""

import json
import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch
from torch import nn

from dubjudge.evidence.separation import WEIGHTS_PATH, describe, matched, to_spectra

RATE_HZ = 16_000
LENGTH = 4 * RATE_HZ
MIXES = 500
BINS_PER_MIX = 6000
STEPS, BATCH = 7000, 4096


def recordings(manifest, *columns):
    rows = [json.loads(line) for line in manifest.read_text(encoding="utf-8").splitlines()]
    paths = [manifest.parent / r[name] for r in rows if r["split"] == "train" for name in columns]
    for samples, rate_hz in (soundfile.read(path, always_2d=True) for path in paths):
        mono = soxr.resample(samples.mean(axis=1), rate_hz, RATE_HZ).astype(np.float32)
        yield mono / (mono.std() + 1e-9)


def gain(rng, least_db, most_db):
    return np.float32(10 ** (rng.uniform(least_db, most_db) / 20))


def voice(lines, rng):
    """Lines and gaps, sometimes with a hole, since the separation must not fill a dropout."""
    parts = [np.zeros(rng.integers(RATE_HZ), np.float32)]
    while sum(map(len, parts)) < LENGTH:
        line = lines[rng.integers(len(lines))]
        parts += [line[rng.integers(len(line) // 2) * rng.integers(2) :] * gain(rng, -5, 5)]
        parts += [np.zeros(rng.integers(RATE_HZ * 3 // 2), np.float32)]
    samples = np.concatenate(parts)[:LENGTH]
    samples[rng.integers(LENGTH) :][: rng.integers(RATE_HZ // 3)] = 0
    return to_spectra(samples, RATE_HZ)


def bed(beds, rng):
    chosen = beds[rng.integers(len(beds))]
    samples = np.resize(np.roll(chosen, -rng.integers(len(chosen))), 2 * LENGTH)
    # At another speed and tilt, it is nearly another piece.
    samples = soxr.resample(samples, RATE_HZ * rng.uniform(0.6, 1.6), RATE_HZ)[:LENGTH]
    spectra = to_spectra(samples, RATE_HZ)
    spectra *= (np.arange(spectra.shape[1]) + 8.0) ** rng.uniform(-0.3, 0.7)
    return spectra * np.float32(23 / (np.sqrt(np.mean(np.abs(spectra) ** 2)) + 1e-9))


def coded(spectra, rng):
    """A lossy codec's noise follows the level of each band."""
    from scipy.ndimage import uniform_filter1d

    level = np.sqrt(np.abs(uniform_filter1d(np.abs(spectra).astype(float) ** 2, 13, axis=1)))
    noise = rng.standard_normal((*spectra.shape, 2)) @ [1, 1j] / np.sqrt(2)
    return (spectra + noise * level * gain(rng, -42, -14)).astype(np.complex64)


def example(lines, beds, rng):
    """The features, the mix, the difference and the wanted sound, in some of one mix's bins."""
    wanted, other_voice = voice(lines, rng), voice(lines, rng)
    level = gain(rng, -24, 0)
    shared = bed(beds, rng) * level
    times = np.linspace(0, rng.uniform(2, 20), len(shared))[:, None]
    ducked = shared * gain(rng, -4, 4) * (1 - rng.uniform(0, 0.25) * (1 + np.sin(times)))
    case = rng.choice(
        ["mixes", "stem", "leak", "leaked", "unshared"], p=[0.62, 0.12, 0.08, 0.06, 0.12]
    )
    mine, theirs = wanted + ducked, other_voice * (case != "stem") + shared
    if case == "leak":
        mine += other_voice * gain(rng, -24, -8)
    if case == "leaked":
        theirs += wanted * gain(rng, -24, -10)
    if case == "unshared":  # then nothing may be changed
        mine = wanted = wanted + bed(beds, rng) * level * rng.integers(2)
    clean = mine
    mine = coded(mine, rng)
    wanted = mine if wanted is clean else wanted
    theirs = matched(coded(theirs, rng), mine)
    # Each bin's error counts against the sound that should be there, so that pauses matter too.
    loudness = np.abs(wanted) ** 2 + 0.05 * np.mean(np.abs(wanted) ** 2, axis=1, keepdims=True)
    scale = (loudness + 0.02 * np.abs(mine) ** 2 + 0.1) ** -0.3
    chance = (np.abs(mine) * scale).ravel() ** 2 + 1e-9
    chosen = rng.choice(chance.size, BINS_PER_MIX, p=chance / chance.sum())
    scale = scale.ravel()[chosen] * np.sqrt(chance.mean() / chance[chosen])
    features = describe(mine, theirs)
    signals = [each.ravel()[chosen] * scale for each in (mine, mine - theirs, wanted)]
    return features.reshape(len(features), -1)[:, chosen].T, np.stack(signals, axis=1)


def main(data):
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    lines = list(recordings(data / "lines" / "manifest.jsonl", "reference", "a"))
    beds = list(recordings(data / "beds" / "manifest.jsonl", "audio"))
    features, signals = zip(*(example(lines, beds, rng) for _ in range(MIXES)), strict=True)
    features = torch.from_numpy(np.concatenate(features))
    signals = torch.view_as_real(torch.from_numpy(np.concatenate(signals).astype(np.complex64)))
    mean, spread = features.mean(0), features.std(0)
    features = (features - mean) / spread
    layers = {
        "first": nn.Linear(len(mean), 48),
        "second": nn.Linear(48, 24),
        "last": nn.Linear(24, 3),
    }
    network = nn.Sequential(layers["first"], nn.ReLU(), layers["second"], nn.ReLU(), layers["last"])
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=STEPS)
    for step in range(STEPS):
        rows = torch.randint(len(features), (BATCH,))
        shares, batch = network(features[rows]).softmax(1), signals[rows]
        loss = ((shares[:, :2, None] * batch[:, :2]).sum(1) - batch[:, 2]).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 1000 == 0:
            print(step, f"{loss.item():.4f}", flush=True)
    with torch.no_grad():
        layers["first"].weight /= spread
        layers["first"].bias -= layers["first"].weight @ mean
    stored = {
        f"{name}.{key}": value.numpy()
        for name, layer in layers.items()
        for key, value in layer.state_dict().items()
    }
    np.savez(WEIGHTS_PATH, **stored)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
