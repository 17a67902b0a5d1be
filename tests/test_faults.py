"""The fault recipes, and the command that makes a labelled set with them."""

from collections import Counter
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest
import soundfile

from dubjudge.audio.resample import resample
from dubjudge.cli.main import run
from dubjudge.core.kinds import (
    DIMENSION_OF_KIND,
)
from dubjudge.faults.generator import RECIPES
from dubjudge.faults.intonation import pitch_semitones
from dubjudge.faults.recipe import UnsuitableTakeError
from dubjudge.faults.takes import Takes
from dubjudge.formats.labelled import read_labelled
from dubjudge.formats.manifest import ManifestRow, read_manifest

EUROS = "Son veintiún euros, por favor, y aquí tiene su recibo."


def at_48_khz(take):
    if take is None:
        return None
    samples = resample(take.samples, take.rate_hz, 48_000)
    return replace(take, samples=samples, rate_hz=48_000, reference=at_48_khz(take.reference))


@pytest.fixture(scope="module")
def takes(example_clips):
    keys = read_manifest(example_clips / "manifest.jsonl")[0]
    clips = example_clips / "euros.en.flac", example_clips / "euros.es.flac"
    lines = Takes(
        [replace(keys, a=keys.b), ManifestRow("e", *clips, None, "en", "es", None, EUROS)]
    )
    keys, euros = (at_48_khz(lines.alone(index)) for index in (0, 1))
    # Only one example line has a number, so a word of the other stands in for a second.
    donor = replace(keys, numbers=((Decimal(5), keys.words[1]),))
    return replace(keys, other_line=euros), replace(euros, other_line=donor)


def of_kinds(*kinds):
    chosen = [recipe for recipe in RECIPES if not kinds or recipe.kind in kinds]
    return pytest.mark.parametrize("recipe", chosen, ids=lambda r: f"{r.kind}-{r.name}")


def damaged(recipe, takes, strength=0.5):
    for take in takes:
        try:
            return take, recipe.apply(take, strength, np.random.default_rng(0))
        except UnsuitableTakeError:
            continue
    pytest.fail("no example clip can hold this fault")


def onset_s(samples):
    return np.argmax(np.abs(samples) > 0.1 * np.abs(samples).max()) / 48_000


def test_every_kind_that_an_edit_can_give_has_two_recipes():
    counts = Counter(recipe.kind for recipe in RECIPES)
    assert min(counts.values()) >= 2
    unmade = {"accent", "emotion_mismatch", "glossary", "voice_change"}
    assert set(DIMENSION_OF_KIND) - set(counts) == unmade


@of_kinds()
def test_a_recipe_changes_the_sound_or_the_script(recipe, takes):
    take, faulty = damaged(recipe, takes)
    assert faulty.samples.dtype == np.float32 and np.isfinite(faulty.samples).all()
    assert (
        faulty.script not in (None, take.script)
        or len(faulty.samples) != len(take.samples)
        or np.abs(faulty.samples - take.samples).max() > 0.005 * np.abs(take.samples).max()
    )
    assert all(
        0 <= s.start_s < s.end_s <= len(faulty.samples) / 48_000 + 0.05 for s in faulty.spans
    )


@of_kinds("voice_mismatch")
@pytest.mark.parametrize("sign", [1, -1])
def test_a_voice_moves_away_from_the_reference(recipe, sign, takes):
    take = takes[0]
    # Read at another rate, the take itself is a reference 3 semitones lower or higher.
    reference = replace(take, rate_hz=48_000 - sign * 8000)
    _, faulty = damaged(recipe, [replace(take, reference=reference)])
    before, after = (pitch_semitones(t) for t in (take, replace(take, samples=faulty.samples)))
    assert 4 < sign * (np.nanmedian(after) - np.nanmedian(before)) < 8


@of_kinds("flat", "overacted")
def test_the_melody_narrows_or_widens(recipe, takes):
    take, faulty = damaged(recipe, takes)
    before, after = (
        np.ptp(np.nanpercentile(pitch_semitones(each), [16, 84]))
        for each in (take, replace(take, samples=faulty.samples))
    )
    assert after / before < 0.4 if recipe.kind == "flat" else after / before > 1.6


@of_kinds("too_long", "too_short")
def test_the_length_misses_the_slot(recipe, takes):
    take, faulty = damaged(recipe, takes)
    ratio = len(faulty.samples) / len(take.samples)
    assert ratio > 1.25 if recipe.kind == "too_long" else ratio < 0.8


@of_kinds("early_start", "late_start")
def test_only_the_faulty_take_misses_the_cue(recipe, takes):
    _, faulty = damaged(recipe, takes)
    cue_s, late_s = onset_s(faulty.synced.reference), 0.59 if "late" in recipe.kind else -0.59
    assert onset_s(faulty.synced.clean) == pytest.approx(cue_s, abs=0.12)
    assert onset_s(faulty.samples) == pytest.approx(cue_s + late_s, abs=0.12)


@of_kinds("wrong_language")
def test_a_source_in_the_dubs_language_gives_no_wrong_language(recipe, takes):
    other = takes[0].other_line
    other = replace(other, reference=replace(other.reference, language="es"))
    with pytest.raises(UnsuitableTakeError):
        recipe.apply(replace(takes[0], other_line=other), 0.5, np.random.default_rng(0))


@pytest.fixture
def bare_manifest(tmp_path, takes):
    """At 48 kHz, with no scripts or languages, and with a row whose dub is missing."""
    soundfile.write(tmp_path / "source.wav", takes[1].reference.samples, 48_000)
    soundfile.write(tmp_path / "dub.wav", takes[1].samples, 48_000)
    path = tmp_path / "approved.csv"
    path.write_text("reference,a\nsource.wav,lost.wav\nsource.wav,dub.wav\n")
    return path


def test_the_set_is_seeded_and_movable(bare_manifest, tmp_path, capsys):
    def make(name, seed):
        options = [
            "--kinds",
            "click,late_start,wrong_number,none",
            "--per-kind",
            "2",
            "--seed",
            seed,
        ]
        assert run(["faults", str(bare_manifest), "--out", str(tmp_path / name), *options]) == 3
        return {path.name: path.read_bytes() for path in (tmp_path / name).rglob("*.*")}

    assert make("one", "1") == make("same", "1") != make("other", "2")
    said = capsys.readouterr()
    assert (
        "Not made, for want of suitable dubs: wrong_number" in said.out and "lost.wav" in said.err
    )

    moved = (tmp_path / "one").rename(tmp_path / "moved")
    rows = read_labelled(moved / "manifest.jsonl")
    assert {row.fault for row in rows} == {"click", "late_start", "none"}
    for each in rows:
        row = each.row
        assert all(p.is_file() and moved in p.parents for p in (row.reference, row.a, row.b))
        assert row.synced == (each.fault == "late_start")
        assert all(span.candidate.upper() != each.labels["overall"] for span in each.spans)
    assert len({row.row.extra["recipe"] for row in rows if row.fault == "click"}) == 2


@pytest.mark.parametrize(
    ("out", "kinds", "cause"),
    [
        (".", "click", "not an empty folder"),
        ("dub.wav", "click", "not an empty folder"),
        ("set", "clik", "unknown kind 'clik'"),
        ("set", "accent", "accent cannot be made"),
        ("set", "wrong_number", "none of its dubs"),
    ],
)
def test_a_refusal_writes_no_file(bare_manifest, tmp_path, capsys, out, kinds, cause):
    before = set(tmp_path.rglob("*.*"))
    assert run(["faults", str(bare_manifest), "--out", str(tmp_path / out), "--kinds", kinds]) == 2
    assert cause in capsys.readouterr().err.splitlines()[-1]
    assert set(tmp_path.rglob("*.*")) == before
