"""Two quick lines whose dubs overlap, or only follow closely."""

import numpy as np
import pytest

import dubjudge
from tests.programme.episode import EUROS, KEYS, LANGUAGES, RATE_HZ, flagged, samples_of, save


def spoken(name):
    samples = samples_of(name)
    return samples[: np.flatnonzero(np.abs(samples) > 0.003)[-1] + 480]


def laid(first, second, gap_s):
    """The second line starts 8 s in."""
    samples, at = np.zeros(16 * RATE_HZ, np.float32), 8 * RATE_HZ
    end = at - round(gap_s * RATE_HZ)
    samples[end - len(first) : end] += first
    samples[at : at + len(second)] += second
    return samples


@pytest.mark.parametrize(
    ("source_gap_s", "dub_gap_s", "is_overlap"),
    [(0.1, -0.5, True), (0.1, 0.03, False), (-0.5, -0.5, False)],
)
def test_a_line_that_runs_into_the_next_is_one_finding(
    tmp_path, source_gap_s, dub_gap_s, is_overlap
):
    sources, dubs = (
        [spoken(getattr(line, side)) for line in (EUROS, KEYS)] for side in ("source", "dub")
    )
    source = save(tmp_path / "source.wav", laid(*sources, source_gap_s))
    dub = save(tmp_path / "dub.wav", laid(*dubs, dub_gap_s))
    start_s = 8 - source_gap_s - len(sources[0]) / RATE_HZ
    cues = tmp_path / "cues.tsv"
    cues.write_text(
        f"Start\tEnd\tTranslation\n{start_s:.2f}\t7.9\t{EUROS.text}\n"
        f"8\t{8 + len(sources[1]) / RATE_HZ:.2f}\t{KEYS.text}\n",
        encoding="utf-8",
    )

    [audit] = dubjudge.audit(source, dub, cues=cues, out=tmp_path / "run", **LANGUAGES)

    first, second = ({f.kind for f in line.findings} for line in audit.lines)
    assert ("overlapping_lines" in first) == is_overlap
    assert "cut_off" not in first | second
    if source_gap_s > 0:
        assert list(flagged(audit)) == (["1"] if is_overlap else [])
        assert not first & {"missing_words", "too_short"}
