import csv
import json
import math

import numpy as np
import pytest
import soundfile

from benchmarks import planted_ranking
from dubjudge.api import rank as api
from dubjudge.cli.main import run
from dubjudge.core.errors import InputError
from dubjudge.formats.manifest import ManifestRow, read_manifest
from dubjudge.judges.acoustic import measurer
from dubjudge.judges.acoustic.calibration import SHIPPED_PATH
from tests.store import builders


@pytest.fixture
def rank(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        return run(["rank", *map(str, arguments)]), *capsys.readouterr()

    return call


@pytest.fixture
def manifest(example_clips, tmp_path):
    keys = read_manifest(example_clips / "manifest.jsonl")[0]
    line = {key: getattr(keys, key) for key in planted_ranking.LINE_KEYS}
    line["reference"] = str(keys.reference)
    takes = {"rushed": str(keys.a), "=good": str(keys.b)}
    rows = [
        line | {"systems": takes},
        line | {"id": "twins", "systems": dict.fromkeys(takes, str(keys.b))},
        line | {"id": "gaps", "systems": {"rushed": "gone.wav"}},
        line | {"id": "lost", "reference": "lost.wav", "systems": takes},
    ]
    (tmp_path / "set.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return "set.jsonl"


def test_a_planted_order_is_recovered(example_clips, tmp_path):
    keys, train = read_manifest(example_clips / "manifest.jsonl")
    clips = example_clips / "euros.en.flac", example_clips / "euros.es.flac"
    script = "Son veintiún euros, por favor, y aquí tiene su recibo."
    euros = ManifestRow("euros", *clips, None, "en", "es", None, script)
    rows = [train, ManifestRow(**vars(keys) | {"a": keys.b}), euros]
    boards = planted_ranking.rank(planted_ranking.write_systems(rows, tmp_path))
    claims = planted_ranking.check_order(boards)
    assert claims == dict.fromkeys(claims, True)
    assert not any(gap["is_gap"] for board in boards.values() for gap in board["gaps"])
    for name in ("content", "artifacts"):
        rates = planted_ranking.win_rates(boards[name])
        assert math.isclose(rates["slow"], rates["slow-again"], abs_tol=0.01)


def test_absent_takes_are_counted_and_said(rank, manifest, tmp_path):
    status, report, _ = rank(manifest, "--out", "best.jsonl", "--plot", "plot.svg")
    assert status == 3 and (tmp_path / "plot.svg").read_text().startswith("<svg")
    for words in ("=good: 1 missing", "rushed: 1 unreadable", "gone.wav", "lost.wav"):
        assert words in report.replace("\n  ", "")
    keys, twins, gaps = map(json.loads, (tmp_path / "best.jsonl").read_text().splitlines())
    assert (keys["best"], keys["tied_with"], keys["status"]) == ("=good", None, "pass")
    assert (twins["best"], twins["tied_with"], gaps["best"]) == ("rushed", "=good", None)
    assert [take["status"] for take in gaps["takes"]] == ["unreadable", "missing"]


def test_json_and_csv(rank, manifest, tmp_path):
    ranking = json.loads(rank(manifest, "--json", "--out", "best.csv")[1])
    assert ranking["source_lines"] == 1  # the rows share a reference
    assert ranking["rates"]["=good"]["failure"]["value"] == pytest.approx(1 / 3, abs=1e-3)
    first = next(csv.DictReader((tmp_path / "best.csv").read_text("utf-8-sig").splitlines()))
    assert first["best"] == "'=good"
    assert float(first["reward.=good"]) > float(first["reward.rushed"])


def test_each_clip_is_analysed_once_with_no_cache(rank, tmp_path, monkeypatch):
    names, analysed = [f"{number}.wav" for number in range(9)], []
    for number, name in enumerate(names):
        soundfile.write(name, np.zeros(8000 + number), 16_000)
    (tmp_path / "set.jsonl").write_text(json.dumps({"reference": names[0], "takes": names[1:]}))
    real = measurer.ClipEvidence
    monkeypatch.setattr(measurer, "ClipEvidence", lambda *a: analysed.append(a) or real(*a))
    status, report, _ = rank("set.jsonl", "--no-cache")
    assert (status, len(analysed)) == (0, 9)
    assert "the ranking is unknown" in report


def test_a_run_is_ranked_from_its_stored_comparisons(rank, tmp_path):
    def dub(path, findings):
        return builders.audit([builders.line(n, findings) for n in range(1, 9)], dub=path)

    dubs = dub("x/es.wav", [builders.finding("click")]), dub("y/es.wav", [])
    folder = builders.publish(tmp_path / "run", *dubs)
    status, printed, _ = rank(folder, "--json", "--out", "best.jsonl")
    ranking = json.loads(printed)
    assert status == 0
    assert ranking["answer"] == (
        "y/es.wav is best overall and at timing. Could not be judged: speaker."
    )
    assert ranking["rates"]["x/es.wav"]["review"]["value"] == 1
    assert json.loads((tmp_path / "best.jsonl").read_text().splitlines()[0])["best"] == "y/es.wav"
    assert "judged under the profile dub" in rank(folder, "--profile", "voice-over")[2]
    assert "--quality would do nothing" in rank(folder, "--quality", "best")[2]
    rubric = ("--rubric", "quality", "--calibration", SHIPPED_PATH)
    assert "--calibration would do nothing" in rank("absent.jsonl", *rubric)[2]
    assert "one of the inputs" in rank(folder, "--out", folder / "run.sqlite")[2]
    assert "needs two dubs" in rank(builders.publish(tmp_path / "single"))[2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--out", "set.jsonl"], "one of the inputs"),
        (["--out", "best.xlsx"], "end in .csv"),
        (["--plot", "plot.png"], "end in .svg"),
        (["--plot", "nowhere/plot.svg"], "Cannot write"),
    ],
)
def test_bad_outputs_are_refused_before_judging(rank, manifest, arguments, cause):
    status, _, errors = rank(manifest, *arguments)
    assert status == 2 and cause in errors and "Judging" not in errors


def test_python_gets_what_the_command_prints_and_writes(rank, manifest, tmp_path, capsys):
    printed = rank(manifest, "--json", "--out", "best.jsonl", "--seed", 2)[1]

    ranking = api.rank(manifest, out=tmp_path / "again.jsonl", seed=2)

    written = (tmp_path / "best.jsonl").read_text().splitlines()
    assert ranking.model_dump_json() == printed.strip() and "choices" not in json.loads(printed)
    assert [choice.model_dump_json() for choice in ranking.choices] == written
    assert (tmp_path / "again.jsonl").read_text().splitlines() == written
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"out": "best.xlsx"}, "`out` best.xlsx must be JSON Lines"),
        ({"plot": "p.png"}, "`plot` p.png must end in .svg"),
        ({"rubric": "quality", "profile": "dub"}, "`profile` is for dubs"),
        ({"out": "set.jsonl"}, "one of the inputs"),
        ({"out": 1}, "out must be a path, not int"),
        ({"seed": True}, "seed must be a whole number"),
    ],
)
def test_python_is_told_which_argument_is_wrong(rank, manifest, arguments, cause):
    with pytest.raises(InputError, match=cause):
        api.rank(manifest, **arguments)
