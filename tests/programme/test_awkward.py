"""Deliveries that are broken, odd or wrongly named."""

import os
import sys
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

import dubjudge
from dubjudge import AcousticJudge, Audit, DubjudgeError
from dubjudge.audio.recording import open_recording
from dubjudge.core.audit import Cue
from dubjudge.core.errors import ModelError
from dubjudge.core.spans import Span
from dubjudge.judges.profiles import ProgrammeLimits
from dubjudge.programme.folders import material_of_folders
from dubjudge.programme.tracks import _start_doubts, material_of_tracks
from tests.programme.episode import (
    CLEAN,
    LANGUAGES,
    LENGTH_S,
    RATE_HZ,
    flagged,
    music,
    samples_of,
    save,
    track,
    write,
)


def audit(folder, dub_samples, **options):
    source, dub, cues = write(folder, CLEAN)
    save(dub, dub_samples)
    return dubjudge.audit(source, dub, cues=cues, out=folder / "run", **LANGUAGES, **options)[0]


def test_hiss_over_the_whole_dub_is_one_finding(tmp_path):
    hiss = np.tile(np.random.default_rng(0).normal(size=RATE_HZ), LENGTH_S)

    result = audit(tmp_path, track(CLEAN, "dub") + hiss * samples_of("euros.es").std() / 8)

    assert [(f.kind, f.severity) for f in result.findings] == [("noise", "major")]
    assert flagged(result) == {}


@pytest.mark.parametrize("gain", [0, 1])
def test_a_dub_with_no_speech_has_nothing_under_its_speech(tmp_path, gain):
    result = audit(tmp_path, gain * music())

    assert list(flagged(result).values()) == [{"silent"}] * 8
    assert not any("below the speech" in note for note in result.notes)


def test_a_source_too_brief_to_hold_a_line_does_not_pass(tmp_path):
    source = save(tmp_path / "source.wav", np.pad(samples_of("keys.en")[1500:4800], RATE_HZ))

    with pytest.raises(DubjudgeError, match="no lines to check"):
        dubjudge.audit(source, source, out=tmp_path / "run")


def test_a_judge_that_cannot_run_leaves_no_run(tmp_path):
    class Unready(AcousticJudge):
        def signature(self, line):
            raise ModelError("No model.")

    with pytest.raises(ModelError):
        audit(tmp_path, track(CLEAN, "dub"), judge=Unready())

    assert not (tmp_path / "run").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_in_another_encoding_still_gives_json(tmp_path):
    source, dub, cues = write(tmp_path, CLEAN)
    dub = save(dub, np.zeros(10)).rename(tmp_path / os.fsdecode(b"d\xe9.wav"))

    [result] = dubjudge.audit(source, dub, cues=cues, out=tmp_path / "run", **LANGUAGES)

    assert Audit.model_validate_json(result.model_dump_json()) == result


def test_the_run_s_notes_name_each_file_that_is_not_unicode(tmp_path):
    _, _, cues = write(tmp_path, CLEAN)
    cues.write_bytes(cues.read_text(encoding="utf-8").encode("mac_roman"))
    (tmp_path / "terms.txt").write_bytes("Muñoz".encode("mac_roman"))
    (tmp_path / "season.csv").write_text("id,source,dub,cues\nep,source.wav,dub.wav,cues.csv\n")
    options = {"glossary": tmp_path / "terms.txt", "encoding": "mac_roman", **LANGUAGES}

    # A season's episodes are read after the call has returned.
    [result] = dubjudge.audit_season(tmp_path / "season.csv", out=tmp_path / "runs", **options)

    assert [line.text for line in result.lines] == [line.text for line in CLEAN]
    noted = [note.partition(":")[0] for note in result.notes if "read as mac-roman" in note]
    assert noted == ["terms.txt", "cues.csv"]


def material(source, dub, cues):
    source, dub = (open_recording(path, role="dub") for path in (source, dub))
    return material_of_tracks(source, [dub], cues, ProgrammeLimits(), None, (), lambda _: None)


def test_a_compressed_track_overwritten_during_its_pass_is_refused(tmp_path):
    soundfile.write(path := tmp_path / "dub.ogg", samples_of("keys.en"), RATE_HZ)
    lines = material(path, path, [Cue("1", Span(0, 2)), Cue("2", Span(2.3, 5))]).lines
    next(lines)
    os.utime(path, (1, 1))

    with pytest.raises(DubjudgeError, match="changed while it was being read"):
        list(lines)


@pytest.mark.parametrize(
    ("cue", "is_doubted"),
    [
        (Cue("1", Span(0.5, 0.5), "You promised."), False),
        (Cue("1", Span(10, 12)), True),
        (Cue("1", Span(10, 12), source_text="You promised."), True),
    ],
)
def test_cues_are_doubted_only_where_the_source_is_silent(tmp_path, cue, is_doubted):
    path = save(tmp_path / "track.wav", np.pad(samples_of("keys.en"), (0, 10 * RATE_HZ)))

    notes = material(path, path, [cue]).dubs[0].notes

    assert any("speaks in only 0 of 1" in note for note in notes) == is_doubted


def test_a_dub_with_another_start_timecode_says_so():
    source, dub, unset = (SimpleNamespace(start_s=Fraction(s)) for s in (36000, 35998, 0))

    assert "2.00 s before" in _start_doubts(source, dub)[0]
    assert _start_doubts(source, source) == _start_doubts(source, unset) == []


def paired(folder, names, scripts=None, dub="nl"):
    """Each line's text, or else whether it has a dub."""
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        save(folder / f"{name}.wav", np.ones(RATE_HZ) / 4)
    cues = scripts and {name: Cue(name, Span(0, 0), name) for name in scripts.split()}
    lines = material_of_folders(folder / "en", [folder / dub], cues).lines
    return {
        line.cue.id: line.cue.text or line.dubs[0].clip is not None
        for line in lines
        if line.uncued_in is None
    }


@pytest.mark.parametrize(
    ("names", "ids"),
    [
        ("en/get_out_en en/run_en nl/get_out_nl nl/run_nl", "get_out run"),
        ("en/a_en-US en/b_en-US nl/a_nl-BE nl/b_nl-BE", "a b"),
        ("en/a en/b en/c nl/a_nl nl/b_nl nl/c_nl nl/roomtone", "a b c"),
        ("en/answer_no en/answer_yes nl/answer_no nl/answer_yes", "answer_no answer_yes"),
    ],
)
def test_language_tags_are_told_from_words(tmp_path, names, ids):
    assert paired(tmp_path, names) == dict.fromkeys(ids.split(), True)


def test_a_dub_inside_the_source_is_no_part_of_it(tmp_path):
    assert paired(tmp_path, "en/a en/nl/a", dub="en/nl") == {"a": True}


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_linked_folders_are_read_once(tmp_path):
    for name in ("en", "shared"):
        (tmp_path / name).mkdir()
    (tmp_path / "en" / "act").symlink_to(tmp_path / "shared")
    (tmp_path / "shared" / "back").symlink_to(tmp_path / "en")

    assert paired(tmp_path, "en/a shared/b nl/a") == {"a": True, "act/b": False}


def test_a_row_for_a_lost_file_takes_no_other_file(tmp_path):
    scripts = "one/a one/a_no two/a b_alt"

    assert paired(tmp_path, "en/one/a en/b nl/b", scripts) == {"one/a": "one/a", "b": True}
