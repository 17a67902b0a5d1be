"""Work for the workers, with what one process makes of it.

That process fills the evidence cache. Lines have no source text, which would load a model anew.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest

import dubjudge
from tests.programme.episode import CLEAN, EUROS, KEYS, changed, write

EPISODES = {
    "ep1-es": CLEAN,
    "ep2-es": changed(CLEAN, n2=EUROS.but(dub=None), n8=EUROS.but(is_cued=False)),
    "ep3-es": changed(CLEAN, n4=KEYS.but(dub="keys.a.es")),
}


@dataclass(frozen=True)
class Known:
    path: Path
    results: list


@pytest.fixture(scope="session")
def manifest(tmp_path_factory, example_clips):
    """Comparisons and checks, a row with no such file, and a row that cannot be read."""
    keys = {"reference": "keys.en", "a": "keys.a.es", "b": "keys.b.es"}
    euros = {"reference": "euros.en", "a": "euros.es"}
    rows = [keys, euros, {**euros, "a": "absent"}, {"reference": "keys.en"}, *[euros, keys] * 8]
    path = tmp_path_factory.mktemp("batch") / "lines.jsonl"
    with path.open("w") as file:
        for number, row in enumerate(rows):
            clips = {role: str(example_clips / f"{name}.flac") for role, name in row.items()}
            other = {"id": f"r{number}", "source_language": "en", "target_language": "es", "n": 1}
            print(json.dumps(clips | other), file=file)
    results = list(dubjudge.batch(path))
    assert [type(each).__name__ for each in results[:4]] == [
        *("Verdict", "Assessment", "RowError", "RowError")
    ]
    return Known(path, results)


@pytest.fixture(scope="session")
def season(tmp_path_factory):
    """Each episode is audited alone, by paths from the season's folder."""
    folder = tmp_path_factory.mktemp("season")
    table, results = ["id,source,dub,cues,target_language"], []
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name, lines in EPISODES.items():
            Path(name).mkdir()
            source, dub, cues = write(Path(name), [line.but(source_text="") for line in lines])
            table.append(f"{name},{source},{dub},{cues},Spanish")
            languages = {"source_language": "en", "target_language": "es"}
            results += dubjudge.audit(source, dub, cues=cues, out=f"alone/{name}", **languages)
    (folder / "season.csv").write_text("\n".join(table))
    assert [each.status == "pass" for each in results] == [True, False, False]
    return Known(folder / "season.csv", results)
