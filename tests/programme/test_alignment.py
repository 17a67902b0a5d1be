import numpy as np
import pytest

from dubjudge.core.spans import Span, merge_spans
from dubjudge.judges.profiles import load_profile
from dubjudge.programme.alignment import Alignment, Break, align, steadied, sync_findings


def speech(seed, alignment, lines=200, scatter_s=0.05):
    """A source's speech, and a dub's that strays from it as actors do."""
    rng = np.random.default_rng(seed)
    lengths_s = rng.uniform(1, 4, lines)
    starts_s = 20 + np.cumsum(lengths_s + rng.uniform(0.8, 4, lines)) - lengths_s
    dub_starts_s = starts_s + rng.normal(0, scatter_s, lines)
    dub_ends_s = dub_starts_s + lengths_s * np.exp(rng.normal(0, 0.15, lines))
    dub = map(alignment.in_dub, map(Span, dub_starts_s, dub_ends_s))
    return tuple(map(Span, starts_s, starts_s + lengths_s)), merge_spans(dub)


def kinds(alignment, profile="dub"):
    source, dub = speech(0, alignment)
    limits = load_profile(profile).programme
    return [finding.kind for finding in sync_findings(align(source, dub), source, limits)]


@pytest.mark.parametrize(
    "planted",
    [
        Alignment(0.4),
        Alignment(-0.2),
        Alignment(90.0),
        Alignment(0, 1.001),
        Alignment(0, 24 / 25),
        Alignment(-8, 25025 / 24000),
        Alignment(1.0, 1.02),
    ],
)
def test_offset_and_drift_are_recovered(planted):
    source, dub = speech(1, planted)
    whole = Span(0, source[-1].end_s)

    assert align(source, dub).in_dub(whole) == pytest.approx(planted.in_dub(whole), abs=0.04)


@pytest.mark.parametrize("lines", [8, 30, 300])
def test_a_loose_dub_in_sync_is_left_where_it_is(lines):
    found = [align(*speech(seed, Alignment(), lines, scatter_s=0.35)) for seed in range(10)]

    assert set(found) <= {Alignment(), None}


@pytest.mark.parametrize("lines", [3, 12, 100])
def test_unrelated_tracks_are_not_moved(lines):
    for seed in range(5):
        one, other = (speech(each, Alignment(), lines)[0] for each in (seed, seed + 100))
        assert align(one, other) in (None, Alignment())


def test_each_fault_of_sync_has_one_finding_under_the_profile():
    assert kinds(Alignment(0.1)) == []
    assert kinds(Alignment(-0.15)) == ["offset"]
    assert kinds(Alignment(0, 1.001)) == ["drift"]
    assert kinds(Alignment(2, 24 / 25)) == ["offset", "drift"]
    assert kinds(Alignment(2), "voice-over") == []


def test_a_redelivery_keeps_an_alignment_that_has_hardly_moved():
    earlier = [Alignment(0.4)]

    assert steadied(Alignment(0.41), earlier, 2700) == Alignment(0.4)
    assert steadied(Alignment(0.5), earlier, 2700) == Alignment(0.5)


@pytest.mark.parametrize("steps_s", [(0.5,), (-0.5,), (0.4, 12.0, -3.0)])
def test_each_break_in_a_stem_is_found_once(steps_s):
    breaks = tuple(Break(250.0 * (1 + n), step_s) for n, step_s in enumerate(steps_s))
    planted = Alignment(breaks=breaks)

    found = align(*speech(0, planted))

    assert kinds(planted) == ["sync_break"] * len(breaks) and found.stretch == 1
    assert [each.step_s for each in found.breaks] == pytest.approx(steps_s, abs=0.05)
    assert [each.at_s for each in found.breaks] == pytest.approx([b.at_s for b in breaks], abs=8)
    assert Alignment.from_json(found.to_json()) == found


def test_a_redelivery_keeps_no_break_that_has_moved():
    found, earlier = (Alignment(breaks=(Break(at_s, 0.5),)) for at_s in (2000, 600))

    assert steadied(found, [earlier], 2700) == found
