"""`dubjudge rate`, the rows that it reads, and rubric files."""

import json

import numpy as np
import pytest
import soundfile

from dubjudge import Preference, Rating, RowError
from dubjudge.cli.main import run
from dubjudge.core.errors import InputError
from dubjudge.formats.rating_rows import read_rating_rows
from dubjudge.judges.rubrics.item import decode_sides
from dubjudge.judges.rubrics.rubric import builtin_names, load_rubric, rubric_version
from tests.rubrics.model_checks import TEXT, A, B

PLAIN = 'prompt = "{{ audio }}"\n'
WARMTH = '[dimensions.warmth]\nquestion = "Is it warm?"\n'


@pytest.fixture
def rate(capsys):
    return lambda *arguments: (run(["rate", *map(str, arguments)]), *capsys.readouterr())


def write_rows(folder, *rows):
    (path := folder / "rows.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in rows))
    return path


def test_rows_come_out_in_order_past_a_bad_one(rate, tmp_path):
    soundfile.write(tmp_path / "silence.wav", np.zeros(32_000), 16_000)
    manifest = write_rows(
        tmp_path,
        {"id": "one", "audio": str(A), "language": "es"},
        {"id": "absent", "audio": "absent.wav"},
        {"id": "silent", "audio": "silence.wav"},
        {"id": "pair", "a": str(A), "b": str(B), "language": "es"},
    )
    status, out, _ = rate("quality", manifest, "--out", tmp_path / "out.jsonl")
    lines = (tmp_path / "out.jsonl").read_text().splitlines()
    kinds = (Rating, RowError, Rating, Preference)
    one, absent, silent, pair = (
        k.model_validate_json(x) for k, x in zip(kinds, lines, strict=True)
    )
    assert (status, "Wrote 4 rows" in out, absent.id) == (3, True, "absent")
    assert "one:click:1" in [finding.id for finding in one.findings]
    assert set(silent.scores.values()) == {None}
    assert (pair.a.scores, pair.winner) == (one.scores, "B")


def test_two_audio_files_are_a_pair_for_naturalness(rate):
    status, out, _ = rate("naturalness", A, B, "--text", TEXT, "--language", "es", "--verbose")
    assert status == 0
    assert all(word in out for word in ("Prosody", "Winner", "rubric:naturalness@"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["dialogue", A], "needs an audio language model"),
        (["roleplay", A, "--input", "role=A pirate"], "--judge omni"),
        (["roleplay", A, "--input", "scene=A ship"], "needs 'role', or 'profile' and 'scene'"),
        (["quality", A, "--input", "role=A pirate"], "has no input 'role'"),
        (["quality", A, "--calibration", "own.json"], "No such option"),
        (["quality", A, "--out", "ratings.csv"], "would get JSON Lines"),
        ([A, B], "a rubric is dialogue, naturalness, quality, roleplay, or"),
        (["qualty", A], "Did you mean quality?"),
        (["quality", "absent.wav"], "no such file"),
        (["quality", A, "--out", A], "is one of the inputs"),
    ],
)
def test_bad_usage_is_one_line(rate, arguments, cause):
    status, out, err = rate(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


@pytest.mark.parametrize("name", ["quality", "naturalness", "dialogue"])
def test_the_shared_manifests_are_read_as_they_are(name, shared_data):
    rows = read_rating_rows(shared_data / name / "manifest.jsonl", load_rubric(name).inputs)
    assert {len(row.sides) for row in rows} == {1 if name == "quality" else 2}
    assert all(path.is_file() for row in rows for path in row.audio_paths)


def test_dialogue_rows_in_each_form(tmp_path):
    parts = [{"type": "text", "text": "Hi.", "audio": None}, {"type": "audio", "audio": str(A)}]
    manifest = write_rows(
        tmp_path,
        {"turns": [{"role": "System", "content": "Be kind."}, {"content": parts}, {"text": "Yo."}]},
        {"turns": [{"text": "Hi."}], "a": str(A), "b": {"audio": str(B)}},
        {"turns": [{"text": "Hi."}, {}]},
    )
    one, pair, bad = read_rating_rows(manifest, load_rubric("dialogue").inputs)
    [turns] = decode_sides(one.sides)
    assert [(turn.role, turn.text, turn.clip is not None) for turn in turns] == [
        ("system", "Be kind.", False),
        ("user", "Hi.", True),
        ("assistant", "Yo.", False),
    ]
    assert [[turn.audio for turn in side] for side in pair.sides] == [[None, A], [None, B]]
    assert "line 3: Turn 2 of 'turns' has neither audio nor text" in bad.error


def test_no_clip_of_a_row_is_silently_left_unrated(tmp_path):
    ask = [{"text": "Hi."}]
    manifest = write_rows(
        tmp_path,
        {"turns": ask, "a": str(A), "b": ""},
        {"turns": ask, "b": str(B)},
        {"turns": ask, "chosen": str(A)},
        {"audio": str(A), "b": str(B)},
    )
    reply, *halves, _ = read_rating_rows(manifest, load_rubric("dialogue").inputs)
    assert [[turn.audio for turn in side] for side in reply.sides] == [[None, A]]
    halves.append(read_rating_rows(manifest, load_rubric("quality").inputs)[-1])
    for row, column in zip(halves, ("b", "chosen", "b"), strict=True):
        assert f"its '{column}' would go unrated" in row.error


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("scale = [", "not valid TOML"),
        (PLAIN, "'dimensions' is missing"),
        (PLAIN + '[dimensions.warmth]\nquestoin = "?"', "unknown key 'dimensions.warmth.questoin'"),
        (PLAIN + "scale = [0, 100]\n" + WARMTH, "scale.2: .* 10"),
        (PLAIN + WARMTH + "requires = { heat = 3 }", "requires names 'heat'"),
        (PLAIN + 'acoustic = "quality"\n' + WARMTH, "acoustic must name"),
        (PLAIN + WARMTH + '[[examples]]\naudio = "a"\nscores = { warmth = 9 }', "on the scale"),
        ('prompt = "Listen."\n' + WARMTH, "must hold {{ audio }} once"),
        ('prompt = "{{ audio }}{{ mood }}"\n' + WARMTH, "'mood' is undefined"),
        ('prompt = "{{ audio }}{{ audio.__class__ }}"\n' + WARMTH, "no attribute '__class__'"),
        ("prompt = \"{{ audio }}{{ 'a' * 9999 }}\"\n" + WARMTH, "only its inputs, filters and if"),
        ("prompt = \"{{ audio }}{% include 'own.toml' %}\"\n" + WARMTH, "no loader"),
        ('extends = "karaoke"', "extends must be one of"),
    ],
)
def test_a_bad_rubric_names_its_file_and_its_fault(content, cause, tmp_path):
    (tmp_path / "own.toml").write_text(content)
    with pytest.raises(InputError, match=rf"own\.toml: .*{cause}"):
        load_rubric(tmp_path / "own.toml")


def test_an_added_dimension_gives_up_the_acoustic_model_and_changes_the_version(tmp_path):
    assert builtin_names() == ["dialogue", "naturalness", "quality", "roleplay"]
    (path := tmp_path / "quality.toml").write_text('extends = "quality"\n')
    assert rubric_version(load_rubric(path)) == rubric_version(load_rubric("quality"))
    path.write_text('extends = "quality"\n' + WARMTH)
    extended = load_rubric(path)
    assert (len(extended.dimensions), extended.acoustic) == (8, None)
    assert rubric_version(extended) != rubric_version(load_rubric("quality"))
