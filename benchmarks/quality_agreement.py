"""How well the acoustic `quality` scores agree with listeners, and with faults of known size.

usage: python benchmarks/quality_agreement.py listeners DATA
       python benchmarks/quality_agreement.py ladders DATA

DATA holds the sets `quality` and `lines`. Only their `test` rows are read.
"""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np

import dubjudge
from dubjudge.audio.clip import Clip
from dubjudge.audio.decode import load_clip
from dubjudge.evidence.cache import EvidenceCache
from dubjudge.evidence.clip_evidence import ClipEvidence
from dubjudge.faults import diction, sustained
from dubjudge.faults.editing import change_tempo, join, room_tone
from dubjudge.faults.recipe import CleanTake, loud_rms
from dubjudge.faults.voice import pitch_semitones, shift_pitch

RESAMPLES = 2000
LADDER_CLIP_S = (2.8, 4.0)
RECIPES = {each.name: each for each in (*sustained.RECIPES, *diction.RECIPES)}


def recipe(name, take, strength, rng):
    return RECIPES[name].apply(take, strength, rng).samples


def clipped(take, times_rms, _):
    return take.samples.clip(-times_rms * loud_rms(take), times_rms * loud_rms(take))


def quantised(take, bits, _):
    step = np.abs(take.samples).max() / 2 ** (bits - 1)
    return np.round(take.samples / step) * step


def opus(take, bits_per_s, _):
    return sustained.through_codec(take, "libopus", 16_000, bits_per_s)


def low_passed(order, take, edge_hz, _):
    from scipy import signal

    return signal.sosfilt(
        signal.butter(order, edge_hz, fs=take.rate_hz, output="sos"), take.samples
    )


def places(take, count, rng):
    """Samples within the speech. A larger count keeps the places of a smaller one."""
    inside = np.concatenate([np.arange(s.start_s + 0.2, s.end_s - 0.2, 0.17) for s in take.speech])
    return sorted(round(at_s * take.rate_hz) for at_s in rng.permutation(inside)[:count])


def with_dropouts(take, count, rng):
    samples = take.samples.copy()
    for at in places(take, count, rng):
        samples[at : at + round(0.06 * take.rate_hz)] = 0
    return samples


def with_stutters(take, count, rng):
    parts = np.split(take.samples, places(take, count, rng))
    loops = [np.r_[part, np.tile(part[-round(0.08 * take.rate_hz) :], 2)] for part in parts[:-1]]
    return np.concatenate([*loops, parts[-1]])


def with_pauses(take, length_s, rng):
    first, second, third = np.split(take.samples, places(take, 2, rng))
    pause = room_tone(take, length_s, rng)
    return join(take.rate_hz, first, pause, second, pause, third)


def retimed(take, factor, _):
    samples = take.samples
    # The filter goes no slower than a half.
    for step in (factor,) if factor >= 0.5 else (factor**0.5,) * 2:
        samples = change_tempo(samples, take.rate_hz, step)
    return samples


def flattened(take, kept, _):
    pitch = pitch_semitones(take)
    return shift_pitch(take, pitch, np.nan_to_num((pitch - np.nanmedian(pitch)) * (kept - 1)))


def robotic(take, share, rng):
    robot = recipe("robot", take, 1.0, rng)
    return share * robot + (1 - share) * take.samples


NOISE_STRENGTHS = (-0.2, 0.25, 0.7, 1.15)
# For each fault: the score that it belongs to, how it is made, and its sizes from mild to gross.
LADDERS = {
    "white noise": ("noise", partial(recipe, "white_noise"), NOISE_STRENGTHS),
    "pink noise": ("noise", partial(recipe, "pink_noise"), NOISE_STRENGTHS),
    "babble": ("noise", partial(recipe, "babble"), NOISE_STRENGTHS),
    "hum": ("noise", partial(recipe, "mains_hum"), NOISE_STRENGTHS),
    "clipping": ("distortion", clipped, (1.6, 0.8, 0.4, 0.1)),
    "quantisation": ("distortion", quantised, (7, 5.5, 4, 3)),
    "codec": ("distortion", opus, (12_000, 8000, 6000, 4500)),
    "band limit": ("distortion", partial(low_passed, 16), (5500, 4200, 3200, 2400)),
    "dropouts": ("continuity", with_dropouts, (1, 3, 6, 10)),
    "stutter": ("continuity", with_stutters, (1, 2, 4, 7)),
    "pauses": ("continuity", with_pauses, (0.5, 0.9, 1.5, 2.5)),
    "faster": ("speed", retimed, (1.3, 1.6, 1.9, 2.3)),
    "slower": ("speed", retimed, (0.75, 0.62, 0.5, 0.4)),
    "muffling": ("effort", partial(low_passed, 2), (2000, 1200, 700, 400)),
    "reverb": ("effort", partial(recipe, "diffuse_room"), (0.0, 0.33, 0.67, 1.0)),
    "mumbling": ("effort", partial(recipe, "slurred"), (-0.4, -0.15, 0.25, 1.0)),
    "flat pitch": ("naturalness", flattened, (0.6, 0.4, 0.2, 0.0)),
    "robot": ("naturalness", robotic, (0.5, 0.65, 0.8, 1.0)),
}


def held_out_rows(folder):
    rows = map(json.loads, (folder / "manifest.jsonl").read_text(encoding="utf-8").splitlines())
    return [row for row in rows if row["split"] == "test"]


def rungs(evidence, seed):
    """Each fault's name with the clip at each of its sizes."""
    take = CleanTake(evidence.clip.samples, evidence.clip.rate_hz, evidence.track.speech)
    for name, (_, make, sizes) in LADDERS.items():
        waves = (make(take, size, np.random.default_rng(seed)) for size in sizes)
        yield name, [Clip(wave.astype(np.float32), take.rate_hz) for wave in waves]


def scores_of(clip, language):
    scores = dubjudge.rate_quality((clip.samples, clip.rate_hz), language=language).scores
    return {name: np.nan if score is None else score for name, score in scores.items()}


def ladder_takes(data):
    """A studio recording from the listening test, and a dubbed line."""
    studio = [r for r in held_out_rows(data / "quality") if r["condition"] == "Reference"]
    dubs = [r for r in held_out_rows(data / "lines") if r["target_language"] == "fr"]
    for language, paths in {
        "en": [data / "quality" / row["audio"] for row in studio],
        "fr": [data / "lines" / row["a"] for row in dubs],
    }.items():
        clips = map(load_clip, paths)
        clip = next(c for c in clips if LADDER_CLIP_S[0] <= c.duration_s <= LADDER_CLIP_S[1])
        yield ClipEvidence(clip, EvidenceCache()), language


def ladders(data):
    """A Markdown table of how far each score falls, averaged over the takes."""
    falls = {fault: [] for fault in LADDERS}
    for seed, (evidence, language) in enumerate(ladder_takes(data)):
        clean = scores_of(evidence.clip, language)
        print(f"Clean {language}: {clean}", flush=True)
        for fault, clips in rungs(evidence, seed):
            scores = [scores_of(clip, language) for clip in clips]
            falls[fault].append([[clean[name] - each[name] for name in clean] for each in scores])
    names = list(clean)
    print(f"| fault | its own score, mild to gross | steady | leads | {' | '.join(names)} |")
    print("|---" * (4 + len(names)) + "|")
    for fault, (own, _, _) in LADDERS.items():
        fall, column = np.array(falls[fault]), names.index(own)
        others = np.delete(fall, [column, names.index("overall")], axis=2)
        mine = fall[..., column]
        cells = [
            fault,
            " ".join(f"{value:.1f}" for value in mine.mean(axis=0)),
            f"{np.sum(np.diff(mine, prepend=0) > 0)}/{mine.size}",
            f"{np.sum(mine > np.nanmax(others, axis=2))}/{mine.size}",
            *(
                f"**{value:.1f}**" if name == own else f"{round(value, 1) + 0:.1f}"
                for name, value in zip(names, np.nanmean(fall, axis=(0, 1)), strict=True)
            ),
        ]
        print(f"| {' | '.join(cells)} |")


def listeners(data):
    """Pearson's r in each listening test, and where the codec test is least like its `train`."""
    rows = held_out_rows(data / "quality")
    for corpus in dict.fromkeys(row["corpus"] for row in rows):
        own = [row for row in rows if row["corpus"] == corpus]
        table = np.array([rated(data / "quality", row) for row in own])
        sentences = np.array([row["group"] for row in own])
        print_agreement(corpus, table, sentences)
        if corpus == "codec_mushra":
            conditions = np.array([row["condition"] for row in own])
            means = np.array([table[conditions == each].mean(axis=0) for each in conditions])
            print_agreement("... less each condition's mean", table - means, sentences)


def rated(folder, row):
    """The listeners' score, ours, and that of the quality model alone."""
    clip = load_clip(folder / row["audio"])
    overall = scores_of(clip, row["language"])["overall"]
    return row["mos"], overall, ClipEvidence(clip, EvidenceCache()).quality_mos


def print_agreement(name, table, sentences):
    """With 95% intervals over resampled sentences."""

    def figures(picked):
        _, ours, theirs = np.corrcoef(picked.T)[0]
        return ours, theirs, ours - theirs

    groups = [np.flatnonzero(sentences == each) for each in np.unique(sentences)]
    draws = np.random.default_rng(0).integers(len(groups), size=(RESAMPLES, len(groups)))
    resampled = [figures(table[np.concatenate([groups[n] for n in draw])]) for draw in draws]
    lows, highs = np.percentile(resampled, [2.5, 97.5], axis=0)
    print(f"{name}: {len(table)} clips of {len(groups)} sentences")
    labels = ("overall", "Distill-MOS", "the lead")
    for label, value, low, high in zip(labels, figures(table), lows, highs, strict=True):
        print(f"  {label}: {value:.2f} [{low:.2f}, {high:.2f}]")


if __name__ == "__main__":
    commands = {"listeners": listeners, "ladders": ladders}
    if len(sys.argv) != 3 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](Path(sys.argv[2]))
