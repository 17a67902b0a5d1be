"""Run `dubjudge label` on rows that a test gives."""

import json

from dubjudge.cli.main import run
from dubjudge.training.rows import read_rows
from tests.omni.answers import KEYS, options_of

# A is rushed and has a click, so B is the better.
PAIR = {"reference": KEYS.reference, "a": KEYS.a, "b": KEYS.b, **options_of(KEYS)}
APPROVED = PAIR | {"a": KEYS.b, "b": None}


def label(folder, rows, *options, status=0):
    """The rows that it wrote, by id."""
    manifest, written = folder / "given.jsonl", folder / "out" / "manifest.jsonl"
    manifest.write_text("".join(f"{json.dumps(row, default=str)}\n" for row in rows))
    assert run(["label", *map(str, (manifest, "--out", written.parent, *options))]) == status
    return {row.row.id: row for row in read_rows(written)} if written.exists() else {}


def better_dub(row):
    return getattr(row.row, row.labels["overall"].lower()).resolve()


def summary(capsys):
    return " ".join(capsys.readouterr().out.split())
