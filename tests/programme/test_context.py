"""What is found, or excused, across lines. The lines' own measurements are constructed."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from dubjudge.core.audit import Cue
from dubjudge.core.errors import InputError
from dubjudge.core.spans import Span
from dubjudge.evidence.cache import EvidenceCache
from dubjudge.formats.glossary import Term
from dubjudge.judges.acoustic.measurer import Facts
from dubjudge.judges.profiles import load_profile
from dubjudge.judges.translation import LOG_ODDS
from dubjudge.programme.context import in_context
from dubjudge.programme.context.glossary import find_glossary_faults
from dubjudge.programme.context.outliers import (
    excuse_usual_timing,
    find_level_jumps,
    find_voice_changes,
)
from dubjudge.programme.context.rules import (
    excuse_background,
    excuse_moved_words,
    gather_habits,
    raise_suspicions,
)
from dubjudge.programme.findings import new_finding
from dubjudge.programme.lines import Cut, Dub, JudgedLine
from dubjudge.programme.publish import as_results

DUB = load_profile("dub")


def voice(actor, take):
    vector = np.random.default_rng(actor).normal(size=64)
    vector += 0.3 * np.random.default_rng([actor, take]).normal(size=64)
    return tuple(vector / np.linalg.norm(vector))


def judged(
    number, *, who="ANA", actors=(0, 1), levels=(-20, -20), late_s=0.0, kinds=(), texts=None
):
    source_text, text = texts or (None, None)
    clips = [
        Cut(
            facts=Facts(
                speech=(Span(2 + shift_s, 5 + shift_s),),
                level_dbfs=level,
                voice=voice(actor, number),
                language=language,
            )
        )
        for actor, level, shift_s, language in zip(
            actors, levels, (0, late_s), ("en", "pl"), strict=True
        )
    ]
    findings = [new_finding(kind, Span(2, 5), "major", 0.9, "Found.", {}) for kind in kinds]
    return JudgedLine(
        Cue(str(number), Span(0, 3), text, source_text, who), *clips, findings=tuple(findings)
    )


def ids(found):
    return [line.cue.id for line, _ in found]


@pytest.mark.parametrize("names", [("ANA", "BO"), (None, None)])
def test_a_voice_change_is_found_with_or_without_character_names(names):
    lines = [judged(n, who=names[n % 2], actors=(n % 2, 2 + n % 2)) for n in range(24)]
    assert ids(find_voice_changes(lines)) == []

    lines[6] = judged(6, who=names[0], actors=(0, 3))  # read by the other character's actor
    assert ids(find_voice_changes(lines)) == ["6"]


def test_a_voice_that_changes_in_the_source_too_is_no_fault():
    lines = [judged(n, actors=(8, 9) if n == 3 else (0, 1)) for n in range(12)]

    assert ids(find_voice_changes(lines)) == []


def test_a_level_jump_is_one_that_the_source_does_not_explain():
    levels = {2: (-20, -30), 5: (-32, -31), 8: (-20, -11), 9: (-30, -20)}
    lines = [judged(n, levels=levels.get(n, (-20, -20))) for n in range(14)]

    assert ids(find_level_jumps(lines, DUB.programme)) == ["2", "8"]


@pytest.mark.parametrize(("scatter_s", "severity"), [(0.03, "major"), (0.4, "minor")])
def test_a_late_start_counts_against_the_programmes_own_habit(scatter_s, severity):
    starts_s = np.random.default_rng(0).normal(0, scatter_s, 40)
    lines = [judged(n, late_s=late_s) for n, late_s in enumerate(starts_s)]
    lines += [
        judged(40, late_s=0.6, kinds=["late_start"]),
        judged(41, late_s=2, kinds=["late_start"]),
    ]

    lines, _ = excuse_usual_timing(lines, DUB)

    assert [each.findings[0].severity for each in lines[-2:]] == [severity, "major"]


def test_lines_that_are_late_together_are_no_habit():
    starts_s = np.random.default_rng(0).normal(0, 0.4, 40)
    lines = [judged(n, late_s=late_s) for n, late_s in enumerate(starts_s)]
    lines += [judged(n, late_s=0.6, kinds=["late_start"]) for n in range(40, 45)]

    lines, _ = excuse_usual_timing(lines, DUB)

    assert [each.findings[0].severity for each in lines[40:]] == ["major"] * 5


def test_a_dub_looser_than_the_profile_allows_is_excused_nothing():
    lines = [judged(n, late_s=1.5 * (-1) ** n, kinds=["late_start"]) for n in range(10)]

    lines, [note] = excuse_usual_timing(lines, DUB)

    assert "0.33" in note
    assert {each.findings[0].severity for each in lines} == {"major"}


def test_hum_on_most_lines_is_reported_once_and_a_click_is_not():
    lines = [judged(n, kinds=["hum", "click"] if n else []) for n in range(10)]

    lines, [(_, finding)] = gather_habits(lines)

    assert (finding.kind, finding.message[:16]) == ("hum", "On 9 of 10 lines")
    assert {f.kind for each in lines for f in each.findings} == {"click"}


@pytest.mark.parametrize(
    ("sides", "eased"), [(["reference"], {"flat"}), (["dub"], {"flat"}), ([], set())]
)
def test_music_eases_only_what_it_blurs(sides, eased):
    line = judged(1, kinds=["rushed", "flat"])
    line = replace(line, **{side: replace(getattr(line, side), background_db=12) for side in sides})

    [line] = excuse_background([line], DUB)

    assert {f.kind for f in line.findings if f.severity == "minor"} == eased


def test_a_clause_that_the_next_line_carries_is_not_dropped():
    def saying(number, source, target, *findings):
        line = judged(number).with_findings(findings)
        texts = zip((line.reference, line.dub), (source, target), strict=True)
        reference, dub = (replace(c, facts=Facts(text=text)) for c, text in texts)
        return replace(line, reference=reference, dub=dub)

    dropped = new_finding("meaning", Span(0, 1), "major", 0.8, "Dropped.", {LOG_ODDS: 5.0})
    first = saying(1, "Lock the door, and call the police at once.", "Cierra la puerta.", dropped)
    nexts = ("Llama a la policía enseguida. Yo espero fuera.", "Yo espero fuera.")
    scenes = ([first, saying(2, "I'll wait outside.", target)] for target in nexts)

    left = [excuse_moved_words(lines, EvidenceCache())[0].findings for lines in scenes]

    assert left == [(), (dropped,)]


def test_a_cue_called_programme_shares_no_id_with_the_track():
    hum = new_finding("hum", Span(2, 5), "critical", 0.9, "Found.")
    lines = [judged(n, kinds=["hum"]) for n in range(6)] + [judged(7).with_findings([hum])]
    lines[-1] = replace(lines[-1], cue=Cue("programme", Span(0, 3)))
    assessment = SimpleNamespace(
        transcript="", anchor=None, observations=None, scores=None, signature="judge:acoustic"
    )
    lines = [replace(each, assessment=assessment) for each in lines]
    dub = in_context(Dub("dub"), lines, DUB, (), EvidenceCache())

    [(audit, _)], _ = as_results("source", [dub], DUB, "")

    found = (*audit.lines[-1].findings, *audit.findings)
    assert [finding.id for finding in found] == ["programme:hum:1", "programme:hum:2"]


TERMS = [
    Term("Witcher", "Wiedźmin", ("Czarownik",)),
    Term(None, "Yennefer", ()),
    Term("Ann", "Anna", ()),
    Term("Ethan", "Ethan", ()),
    Term("Ellen", "Helena", ()),
    Term(None, "Sara", ("Sarah",)),
    Term("White Wolf", "Biały Wilk", ()),
]


@pytest.mark.parametrize(
    ("source_text", "text", "said"),
    [
        ("Call the witcher.", "Zawołaj wiedźmina.", None),  # declined
        ("The annual fair.", "Doroczny jarmark.", None),  # no Ann in it
        ("Where is Yennefer?", "Gdzie jest Yennefer?", None),
        ("Call the Witcher.", "Zawołaj łowcę.", "Does not render"),
        ("Call him.", "Zawołaj czarownika.", "czarownika"),
        ("Where is she?", "Gdzie jest Jennifer?", "Jennifer"),
        ("More than excellent.", "Doskonale.", None),  # no Ethan or Ellen in it
        ("Where is she?", "Gdzie jest Sarah?", "Sarah"),  # not Sara declined
        ("The White Wolf!", "Siwy Pies!", "Biały Wilk"),
    ],
)
def test_glossary(source_text, text, said):
    found = [
        f.message for _, f in find_glossary_faults([judged(1, texts=(source_text, text))], TERMS)
    ]

    assert len(found) == (said is not None)
    assert said is None or said in found[0]


def test_a_profile_sets_the_programmes_limits(tmp_path):
    path = tmp_path / "ours.toml"
    path.write_text('extends = "voice-over"\n[programme]\nmax_level_jump_db = 3\n')
    limits = load_profile(path).programme
    assert (limits.max_level_jump_db, limits.max_late_s) == (3, 3)

    path.write_text("[programme]\nmin_overlap = 66\n")
    with pytest.raises(InputError, match="min_overlap must be a number from 0 to 1"):
        load_profile(path)


def test_a_weak_sign_is_raised_by_the_lines_length_or_by_its_rarity():
    kinds = {1: ["added_words", "too_long"], 2: ["added_words"], 3: ["noise"]}
    kinds |= {number: ["hum"] for number in range(10, 16)}
    lines = [judged(n, kinds=kinds.get(n, ())) for n in range(20)]
    lines = [
        each.with_findings(f.model_copy(update={"severity": "minor"}) for f in each.findings)
        for each in lines
    ]

    lines = raise_suspicions(lines, DUB)

    assert [each.cue.id for each in lines if DUB.status(each.findings) != "pass"] == ["1", "3"]


def test_a_level_jump_says_what_the_source_does():
    levels = {2: (-20, -32), 8: (-23, -8)}
    lines = [judged(n, levels=levels.get(n, (-20, -20))) for n in range(14)]

    assert [finding.message for _, finding in find_level_jumps(lines, DUB.programme)] == [
        "Is 12 dB quieter than the lines around it; in the source it is level with them.",
        "Is 12 dB louder than the lines around it; in the source it is 3 dB quieter.",
    ]
