import base64
import io
import json
from itertools import permutations

import numpy as np
import pytest
import soundfile

from dubjudge import bench
from dubjudge.cli.main import run
from dubjudge.evaluation.figures import RubricBenchmark
from tests.omni.fault_server import FaultServer, completion, error
from tests.omni.tiny import build_tiny_checkpoint
from tests.omni.tiny_reward import build_tiny_reward_checkpoint
from tests.published.test_formats import speechjudge_row, write
from tests.published.test_measures import rating


@pytest.fixture
def dubjudge(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (run(list(map(str, arguments))), *capsys.readouterr())


def test_scales_and_splits_are_never_pooled(dubjudge, tmp_path):
    """Each test runs against the judge; pooled, their different scales would hide that."""
    rows, ratings = [], []
    for corpus, scale, base in (("codec", "mushra", 90), ("rooms", "mos", 4)):
        for n in range(4):
            row = {"id": f"{corpus}{n}", "audio": f"{n}.wav", "mos": base - n, "split": "test"}
            rows.append(row | {"corpus": corpus, "scale": scale, "language": "English"})
            ratings.append(rating("quality", row["id"], overall=base / 30 + n / 10).model_dump())
    rows += [rows[0] | {"id": "absent", "split": "train"}, {"id": "bare", "audio": "0.wav"}]
    files = write(tmp_path / "set.csv", rows), "--verdicts", write(tmp_path / "r.jsonl", ratings)

    status, printed, _ = dubjudge("bench", *files, "--rubric", "quality", "--json", "--by-language")
    report = json.loads(printed)
    assert (status, report["unlabelled_rows"]) == (3, 1)
    overall = {
        (p["scale"], p["split"]): p["measures"]["dimensions"]["overall"] for p in report["parts"]
    }
    assert {
        part: (each["pearson"]["value"], each["unscored"]) for part, each in overall.items()
    } == {
        ("mushra", "test"): (-1, 0),
        ("mushra", "train"): (None, 1),
        ("mos", "test"): (-1, 0),
    }
    assert list(report["parts"][0]["by_language"]) == ["en"]
    printed = dubjudge("bench", *files, "--rubric", "quality")[1]
    assert "codec, mushra, test: 4 rows in 4 groups" in printed and "absent:" in printed

    for more, cause in [
        ([], "with --rubric"),
        (["--rubric", "naturalness"], "rated under quality, not naturalness"),
        (["--rubric", "quality", "--plot", "p.svg"], "--plot is for sets of dubs"),
    ]:
        status, _, said = dubjudge("bench", *files, *more)
        assert status == 2 and cause in said


def test_drame_is_recognised_and_reported_per_language(dubjudge, tmp_path):
    rows, ratings = [], []
    for question, slope in (("You are a nurse.", 1), ("你是医生。", -1)):
        for n in (1, 2, 4):
            labels = {"content_pass": [True], "appropriateness": [n, n + 1]}
            row_id = f"{slope}.{n}"
            rows.append(
                {"id": row_id, "question": question, "wav_path": "x", "annotations": labels}
            )
            marks = {"gates": {"content_pass": True}, "appropriateness": 3 + slope * n / 2}
            ratings.append(rating("roleplay", row_id, **marks).model_dump())
    files = write(tmp_path / "t.jsonl", rows), "--verdicts", write(tmp_path / "r.jsonl", ratings)
    status, printed, _ = dubjudge("bench", *files, "--json")
    result = bench(files[0], verdicts=files[2])
    assert result == RubricBenchmark.model_validate_json(printed)
    assert result.label_sources == {"Speech-DRAME's raters": 6}
    [part] = json.loads(printed)["parts"]
    assert status == 0 and part["measures"]["gates"]["content_pass"]["accuracy"]["value"] == 1
    languages = {name: each["dimensions"] for name, each in part["by_language"].items()}
    assert {n: d["appropriateness"]["spearman"]["value"] for n, d in languages.items()} == {
        "en": 1,
        "zh": -1,
    }


def test_a_set_of_dubs_that_lacks_a_column_is_still_told_so(dubjudge, tmp_path):
    for name in ("set.csv", "set.jsonl"):
        manifest = write(tmp_path / name, [{"a": "1.wav", "b": "2.wav", "label_overall": "A"}])
        status, _, said = dubjudge("bench", manifest)
        assert status == 2 and "missing: reference" in said


HOUSE_STYLE = """
prompt = "Rate this: {{ audio }}"
[gates.usable]
question = "Is it usable?"
[dimensions.strength]
question = "Is it strong?"
[dimensions.charm]
question = "Is it charming?"
"""
LENGTHS_S = {"long": 3, "middling": 2, "short": 1}


@pytest.fixture
def takes(example_clips, tmp_path):
    """One clip cut to three lengths, by which a server can tell them apart."""
    samples, rate_hz = soundfile.read(example_clips / "euros.es.flac")
    for name, length_s in LENGTHS_S.items():
        soundfile.write(tmp_path / f"{name}.wav", samples[: length_s * rate_hz], rate_hz)
    (tmp_path / "house.toml").write_text(HOUSE_STYLE)
    return {name: f"{name}.wav" for name in LENGTHS_S}


def heard_s(call):
    parts = call.body["messages"][-1]["content"]
    clips = (base64.b64decode(p["input_audio"]["data"]) for p in parts if "input_audio" in p)
    return [round(soundfile.info(io.BytesIO(clip)).duration) for clip in clips]


def omni(server):
    return "--judge", "omni", "--url", server.url, "--no-hints"


def by_length(call):
    [length_s], asked = heard_s(call), json.dumps(call.body["messages"])
    if "only usable" in asked:
        return completion([json.dumps(length_s > 1)])
    return completion([str(length_s + 2 if "only strength" in asked else 3)])


def longer_is_more_natural(call):
    a, b = ({"reason": "So it sounds.", "score": 3 * length_s} for length_s in heard_s(call))
    names = ("prosody", "pacing", "articulation", "overall")
    return completion([json.dumps({name: {"a": a, "b": b} for name in names})])


def test_a_team_s_rubric_ranks_with_one_rating_per_take(dubjudge, takes, tmp_path):
    rows = [takes | {"id": n} for n in range(8)] + [{"id": "gaps", "long": "gone.wav"}]
    rank = "rank", write(tmp_path / "set.csv", rows), "--rubric", "house.toml"
    with FaultServer(by_length) as server:
        status, printed, _ = dubjudge(*rank, *omni(server), "--json", "--out", "best.jsonl")
    ranking = json.loads(printed)
    # Three questions of each take, but only the gate of the one that fails it.
    assert status == 3 and len(server.calls) == 8 * (3 + 3 + 1)
    assert [problem["line"] for problem in ranking["problems"]] == ["gaps"]
    assert list(ranking["boards"]) == ["overall", "strength", "charm"]
    assert [board["best"] for board in ranking["boards"].values()] == ["long", "long", None]
    rates = ranking["rates"]
    assert (rates["short"]["failure"]["value"], rates["long"]["unreadable"]) == (1, 1)
    first, *_, gaps = map(json.loads, (tmp_path / "best.jsonl").read_text().splitlines())
    assert (first["best"], first["reward"], gaps["best"]) == ("long", 4, None)

    with FaultServer(lambda call: error(400, "Refused.")) as server:
        status, _, said = dubjudge(*rank, *omni(server))
    assert status == 2 and "Refused" in said
    for more, cause in [([], "needs an audio language model"), (["--profile", "dub"], "for dubs")]:
        status, _, said = dubjudge(*rank, *more)
        assert status == 2 and cause in said


def test_a_rubric_that_hears_two_clips_is_asked_about_pairs(dubjudge, takes, tmp_path):
    manifest = write(tmp_path / "set.jsonl", [{"systems": takes}])
    rows = [
        speechjudge_row(n, label, audioA=takes["long"], audioB=takes["short"], language_setting="")
        for n, label in enumerate("AAB")
    ]
    with FaultServer(longer_is_more_natural) as server:
        ranked = dubjudge("rank", manifest, "--rubric", "naturalness", *omni(server), "--out", "b")
        assert ranked[0] == 0 and len(server.calls) == 3 * 2  # each pair, in both orders
        status, printed, _ = dubjudge("bench", write(tmp_path / "s.json", rows), *omni(server))
    choice = json.loads((tmp_path / "b").read_text())
    assert (choice["best"], [take["reward"] for take in choice["takes"]]) == ("long", [9, 6, 3])
    assert status == 0 and "SpeechJudge-Data" in printed and "Accuracy       0.67" in printed


def noisy(samples, snr_db):
    noise = np.random.default_rng(0).normal(size=len(samples))
    return samples + noise * samples.std() * 10 ** (-snr_db / 20)


def test_quality_recovers_planted_noise_levels(dubjudge, example_clips, tmp_path):
    levels_db, rows, labelled = {"hissy": 5, "clean": 80, "grainy": 20}, [], []
    for line in ("euros.es", "euros.en"):
        samples, rate_hz = soundfile.read(example_clips / f"{line}.flac")
        for system, snr_db in levels_db.items():
            audio = f"{line}.{system}.wav"
            soundfile.write(tmp_path / audio, noisy(samples, snr_db) / 2, rate_hz)
            rows.append({"id": line, "system": system, "audio": audio, "language": line[-2:]})
            labelled.append(rows[-1] | {"id": audio, "noise": snr_db, "group": line})
    manifest = write(tmp_path / "systems.csv", rows)
    status, printed, _ = dubjudge("rank", manifest, "--rubric", "quality", "--json", "--out", "b")
    boards = json.loads(printed)["boards"]
    assert status == 0 and list(boards)[:2] == ["overall", "noise"] and "timing" not in boards
    for name in ("overall", "noise"):
        assert [place["system"] for place in boards[name]["places"]] == ["clean", "grainy", "hissy"]
    best = [json.loads(line) for line in (tmp_path / "b").read_text().splitlines()]
    assert [(line["best"], line["tied_with"]) for line in best] == [("clean", None)] * 2

    bench = "bench", write(tmp_path / "labels.csv", labelled), "--rubric", "quality", "--json"
    status, printed, _ = dubjudge(*bench, "--out", "ratings.jsonl")
    [part] = json.loads(printed)["parts"]
    assert status == 0 and part["measures"]["dimensions"]["noise"]["spearman"]["value"] > 0.9
    assert dubjudge(*bench, "--verdicts", "ratings.jsonl")[1] == printed


def test_a_reward_head_gives_the_same_figures_under_any_order_of_sides(dubjudge, takes, tmp_path):
    head = build_tiny_reward_checkpoint(build_tiny_checkpoint(tmp_path / "base"), tmp_path / "head")
    rows = [
        {"chosen": [{"text": "And?"}, first], "rejected": [{"text": "And?"}, second]}
        for first, second in permutations(takes.values(), 2)
    ]
    bench = "bench", write(tmp_path / "set.jsonl", rows), "--judge", "omni", "--model", head
    sides = []
    for seed in (0, 1):
        status, printed, _ = dubjudge(*bench, "--json", "--seed", seed, "--out", "r.jsonl")
        figures = json.loads(printed)["parts"][0]["measures"]["preferences"]
        # Each pair is labelled both ways, so a judge that is steady gets exactly half.
        assert (status, figures["accuracy"]["value"], figures["answered_tie"]) == (0, 0.5, 0)
        written = map(json.loads, (tmp_path / "r.jsonl").read_text().splitlines())
        sides.append([(each["a"], each["b"], each["winner"]) for each in written])
    assert sides[0] == sides[1]
