"""From blind votes to a better judge, on the example clips and through the commands."""

from pathlib import Path
from runpy import run_path

from dubjudge.api.batch_runs import open_reviewable
from dubjudge.formats.manifest import ManifestRow, read_manifest

LOOP = run_path(str(Path(__file__).parents[2] / "benchmarks" / "labelling_loop.py"))


def test_a_scripted_listener_who_hears_only_timing_is_learnt(example_clips, tmp_path):
    line, recipe = LOOP["Line"], LOOP["Recipe"]
    keys = read_manifest(example_clips / "manifest.jsonl")[0]
    clips = (example_clips / name for name in ("euros.en.flac", "euros.es.flac"))
    euros = ManifestRow("euros", *clips, source_language="en", target_language="es")
    takes = [recipe(0.0, "hum"), recipe(0.4, None)]
    # To spare the models, one line stands for the 30 that a fit needs. The one scored is another.
    taught = [line(euros, takes, f"copy {number}") for number in range(30)]
    held_out = [line(keys, [recipe(-0.4, None), recipe(0.05, "hum")], "keys")]

    before, after, _ = LOOP["close_loop"](taught, held_out, tmp_path)
    assert (before["overall"].agreed, after["overall"].agreed) == (0, 1)

    # The batch left its word times in the cache, and the import found them.
    with open_reviewable(tmp_path / "test" / "verdicts.jsonl", None, print) as run:
        words = run.playback(0, "0:0-1").dub.words
    assert "llaves" in [word.text for word in words]
    assert 0.3 < words[0].start_s < 0.9
    # It also noted which audio it judged, by which another manifest is refused.
    assert len((tmp_path / "test" / "verdicts.jsonl.judged").read_text().splitlines()) == 2
