"""A fixed part of docs/research/accuracy.md. Each floor leaves room for one or two changed rows."""

import json

from dubjudge.cli.main import run

SEEDED_KINDS = "click,dropout,noise,band_limited,rushed,added_pause,missing_words,silent,none"


def bench(manifest, capsys):
    capsys.readouterr()
    assert run(["bench", str(manifest), "--json"]) == 0
    return json.loads(capsys.readouterr().out)["measures"]


def write_rows(path, rows, folder):
    with path.open("w", encoding="utf-8") as manifest:
        for row in rows:
            paths = {key: str(folder / row[key]) for key in ("reference", "a", "b") if key in row}
            print(json.dumps(row | paths), file=manifest)
    return path


def read_rows(folder):
    return list(map(json.loads, (folder / "manifest.jsonl").read_text("utf-8").splitlines()))


def test_faults_put_into_an_example_are_found_and_placed(example_clips, tmp_path, capsys):
    keys = read_rows(example_clips)[0]
    approved = {key: keys[key] for key in keys if key.endswith(("reference", "_language", "_text"))}
    lines = write_rows(tmp_path / "lines.jsonl", [approved | {"a": keys["b"]}], example_clips)
    options = ["--kinds", SEEDED_KINDS, "--per-kind", "1", "--seed", "1"]
    assert run(["faults", str(lines), "--out", str(tmp_path / "set"), *options]) == 0
    measures = bench(tmp_path / "set" / "manifest.jsonl", capsys)
    assert measures["forced_choice_accuracy"]["value"] >= 0.85
    assert measures["all_dimensions"]["tie_accuracy"]["value"] >= 0.9
    assert measures["all_faults"]["recall"]["value"] >= 0.85
    assert measures["all_faults"]["span_iou"]["value"] >= 0.7


def test_a_tenth_of_the_faults_set(shared_data, tmp_path, capsys):
    folder = shared_data / "faults"
    measures = bench(write_rows(tmp_path / "rows.jsonl", read_rows(folder)[::10], folder), capsys)
    assert measures["forced_choice_accuracy"]["value"] >= 0.9
    assert measures["all_dimensions"]["winner_accuracy"]["value"] >= 0.9
    assert measures["all_faults"]["caught"]["value"] >= 0.9
    assert measures["clean"]["passed"]["value"] >= 0.85
    assert measures["clean"]["failed"]["value"] == 0
