"""Characters named by voice, and voices that they share. The voiceprints are constructed."""

from dataclasses import replace

import pytest

from dubjudge.programme.context.cast import find_shared_voices, name_by_voice
from tests.programme.test_context import judged

NAMES = ("ANA", "BO", "CY")


def scene(dub_actors, names=NAMES, count=12):
    return [judged(n, who=names[n % 3], actors=(n % 3, dub_actors[n % 3])) for n in range(count)]


def shared(lines, *, is_named_by_voice=False):
    return [f for _, f in find_shared_voices(lines, is_named_by_voice=is_named_by_voice)]


def test_voices_are_numbered_as_they_appear_and_a_stray_one_gets_no_name():
    lines = [*scene((5, 6, 7), [None] * 3), judged(12, who=None, actors=(9, 5))]

    named, [note] = name_by_voice(lines)

    assert [line.cue.character for line in named] == [*["Voice 1", "Voice 2", "Voice 3"] * 4, None]
    assert "12 of the 13 lines" in note


def test_a_sheet_that_names_anybody_is_left_alone():
    lines = scene((5, 6, 7), ("ANA", None, None))

    assert name_by_voice(lines) == (lines, [])


@pytest.mark.parametrize(
    ("dub_actors", "who"),
    [((5, 6, 7), []), ((5, 6, 5), ["ANA and CY"]), ((5, 5, 5), ["ANA, BO and CY"])],
)
def test_each_shared_voice_is_reported_once(dub_actors, who):
    found = shared(scene(dub_actors))

    assert [f.message.split(" sound like")[0] for f in found] == who
    assert all(f.severity == "major" for f in found)


def test_nothing_is_said_of_too_few_lines_or_of_one_voice_in_the_source_too():
    assert shared(scene((5, 5, 5), count=6)) == []
    assert shared([judged(n, who=NAMES[n % 2], actors=(0, 5)) for n in range(12)]) == []


@pytest.mark.parametrize(("pitch_hz", "severities"), [(130, []), (220, ["minor"])])
def test_voices_that_no_cue_names_may_be_one_actors_two_registers(pitch_hz, severities):
    def pitched(line):
        hertz = pitch_hz if line.cue.character == "BO" else 100
        facts = line.reference.facts.model_copy(update={"pitch_hz": hertz})
        return replace(line, reference=replace(line.reference, facts=facts))

    found = shared([pitched(line) for line in scene((5, 5, 7))], is_named_by_voice=True)

    assert [f.severity for f in found] == severities
