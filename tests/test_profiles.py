import re

import pytest

from dubjudge.core.errors import InputError
from dubjudge.core.findings import SEVERITIES, Finding
from dubjudge.judges.profiles import BUILTIN_FOLDER, BUILTIN_NAMES, load_profile
from tests.conftest import ROOT
from tests.results import finding


def graded(profile, kind):
    return [profile.severity(kind, measured) for measured in SEVERITIES]


def write(folder, text, name="studio.toml"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def test_another_voice_matters_by_style():
    assert graded(load_profile("dub"), "voice_mismatch") == [None, None, "major"]
    assert graded(load_profile("voice-clone"), "voice_mismatch") == ["major", "major", "critical"]
    assert graded(load_profile("voice-over"), "voice_mismatch") == [None] * 3


def test_voice_over_allows_its_customs_but_not_an_overrun():
    profile = load_profile("voice-over")
    for kind in ("flat", "late_start", "too_short", "missing_pause", "added_pause"):
        assert profile.severity(kind, "critical") in (None, "minor")
    assert profile.severity("too_long", "major") == "major"
    assert profile.weight("speaker") < profile.weight("content") == 1


def test_every_shipped_profile_is_listed_and_keeps_the_gate():
    assert {path.stem for path in BUILTIN_FOLDER.glob("*.toml")} == set(BUILTIN_NAMES)
    for name in BUILTIN_NAMES:
        assert {
            load_profile(name).severity(kind, "critical")
            for kind in ("silent", "source_leak", "wrong_language", "meaning")
        } == {"critical"}


@pytest.mark.parametrize(
    ("severities", "status"),
    [
        ([], "pass"),
        (["minor"] * 5, "pass"),
        (["minor", "major"], "review"),
        (["major", "critical"], "fail"),
    ],
)
def test_the_worst_finding_sets_the_status(severities, status):
    findings = (Finding.model_validate(finding(severity=s)) for s in severities)
    assert load_profile("dub").status(findings) == status


def test_a_file_with_a_bom_extends_and_overrides(tmp_path):
    text = """\ufeffextends = "dub"
        [findings]
        click = "critical"
        hum = "ignore"
        accent = { at_most = "major" }
        [weights]
        timing = 2
    """
    profile = load_profile(write(tmp_path, text))
    assert profile.name == "studio.toml"
    assert graded(profile, "voice_mismatch") == [None, None, "major"]
    assert graded(profile, "click") == ["critical"] * 3
    assert graded(profile, "hum") == [None] * 3
    assert graded(profile, "accent") == ["minor", "major", "major"]
    assert graded(profile, "noise") == list(SEVERITIES)
    assert (profile.weight("timing"), profile.weight("emotion")) == (2, 1)

    child = write(tmp_path, 'extends = "studio.toml"\nfindings.hum = {}', "show.toml")
    assert graded(load_profile(child), "hum") == list(SEVERITIES)
    assert graded(load_profile(child), "click") == ["critical"] * 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('extend = "dub"', "Did you mean 'extends'"),
        ('extends = "dubb"', "No profile"),
        ('extends = "studio.toml"', "extends itself"),
        ("extends = 3", "must be a name"),
        ("findings = 3", "must be a table"),
        ('findings.clik = "minor"', "Did you mean 'click'"),
        ('findings.click = "Major"', "Did you mean 'major'"),
        ("findings.click = [1]", "severity"),
        ('findings.click = { atmost = "minor" }', "Did you mean 'at_most'"),
        ('findings.click = { at_most = "ignore" }', "severity 'ignore'"),
        ('findings.click = { at_least = "major", at_most = "minor" }', "above at_most"),
        ('findings.silent = "ignore"', "gate"),
        ('findings.source_leak = "major"', "gate"),
        ('findings.wrong_language = "minor"', "gate"),
        ('findings.meaning = { at_most = "major" }', "gate"),
        ("weights.content = 0", "gate"),
        ("weights.timming = 1", "Did you mean 'timing'"),
        ("weights.timing = -1", "0 to 10"),
        ("weights.timing = nan", "0 to 10"),
        ("weights.timing = true", "a number"),
        ("[findings", "not valid TOML"),
        pytest.param("#" * 200_000, "at most", id="huge"),
    ],
)
def test_a_bad_profile_is_one_line_naming_the_file(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause) as raised:
        load_profile(write(tmp_path, text))
    assert "studio.toml" in str(raised.value)
    assert "\n" not in str(raised.value)


def test_audio_given_as_a_profile_is_refused(tmp_path):
    (tmp_path / "take.wav").write_bytes(b"RIFF\xff\xfe\0\0")
    with pytest.raises(InputError, match="UTF-8"):
        load_profile(tmp_path / "take.wav")


def test_the_documented_profile_loads(tmp_path):
    page = (ROOT / "docs" / "reference" / "profiles.md").read_text(encoding="utf-8")
    text = re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1]
    assert load_profile(write(tmp_path, text)).severity("click", "minor") == "major"


def test_a_profile_says_whether_lines_have_a_slot(tmp_path):
    assert load_profile("dub").to_picture
    assert not load_profile(write(tmp_path, 'extends = "game"')).to_picture
    assert load_profile(write(tmp_path, 'extends = "game"\nto_picture = true')).to_picture
    with pytest.raises(InputError, match="true or false"):
        load_profile(write(tmp_path, 'to_picture = "no"'))
