"""A finished run's figures, each beside its target."""

import json
from typing import NamedTuple

from benchmarks.learn.pairs import FAULTS
from benchmarks.learn.steps import Run
from dubjudge.evaluation.metrics import GroupedCounts, estimate

GOOD = 0.8
# Of 200 tosses of a fair coin, about one set in 200 falls outside this.
CHANCE = (0.4, 0.6)
# Whatever the hints, measurements overrule the model where they fail one dub on content.
GATE = "fails on content, as measured"


class Figure(NamedTuple):
    name: str
    value: float
    interval: tuple[float, float] | None
    target: str = ""
    is_met: bool = True

    def __str__(self) -> str:
        interval = "{:.3f} to {:.3f}".format(*self.interval) if self.interval else ""
        outcome = "" if not self.target else "met" if self.is_met else "MISSED"
        return f"{self.name:58}{self.value:7.3f}  {interval:18}{self.target:13}{outcome}".rstrip()


def measure(run: Run) -> list[Figure]:
    rows = {row["id"]: row for row in run.read(f"pairs/dubs.{run.held_out}.jsonl")}

    def mean(name, values, among=rows):
        """The interval resamples speakers. A row with no value is an error, not a smaller set."""
        counts = ((rows[i]["group"], {("sum",): values[i], ("rows",): 1}) for i in among)
        totals = GroupedCounts(counts).bootstrap(seed=0)
        found = estimate(totals["sum",] / totals["rows",], totals["rows",])
        return Figure(name, found.value, found.interval)

    def likelier(model):
        return {each["id"]: each["margin"] > 0 for each in run.read(f"likelihood/{model}.jsonl")}

    def at_ends(stage, key):
        lines = run.read(f"{stage}/dev.jsonl")
        steps = 0, lines[-1]["step"]
        first, last = ({e["id"]: e[key] for e in lines if e["step"] == step} for step in steps)
        return [
            mean(f"{stage}: {key} before", first),
            mean(f"{stage}: {key} after", last),
            mean(f"{stage}: {key}, change", {i: last[i] - first[i] for i in first}),
        ]

    label = {i: row["labels"]["overall"] for i, row in rows.items()}
    verdicts = {each["id"]: each.get("overall") for each in run.read("verdicts/dubs.jsonl")}
    gated = {i: bool(v) and GATE in v["rationale"] for i, v in verdicts.items()}
    by_model = {i: v for i, v in verdicts.items() if v and not gated[i]}
    right = {i: i in by_model and by_model[i]["winner"] == label[i] for i in rows}
    wrong = {i: i in by_model and by_model[i]["winner"] not in ("tie", label[i]) for i in rows}
    ratings = run.read("ratings/naturalness.jsonl")
    preferred = {each["id"]: each.get("winner") == label[each["id"]] for each in ratings}
    divergence, reward = at_ends("distill", "divergence"), at_ends("grpo", "reward")
    return [
        _at_chance(mean("likelier answer is right, untrained", likelier("untrained"))),
        _good(mean("likelier answer is right, trained", likelier("trained"))),
        _at_chance(mean("likelier answer is right, audio shuffled", likelier("shuffled"))),
        _good(mean("whole verdict through vLLM: right in both orders", right)),
        *(mean(f"  {k}", right, [i for i in rows if rows[i]["fault"] == k]) for k in FAULTS),
        mean("whole verdict: wrong in both orders", wrong),
        mean("whole verdict: set by the content gate, so not counted", gated),
        mean("whole verdict: in error", {i: v is None for i, v in verdicts.items()}),
        *_audition(run),
        *divergence[:2],
        _moved(divergence[2], -1),
        *at_ends("distill", "reward"),
        *reward[:2],
        _moved(reward[2], 1),
        _good(mean("reward head: right", preferred)),
    ]


def _audition(run: Run) -> list[Figure]:
    """Its clips are other voices than any in training, and synthetic."""
    found = json.loads((run.folder / "audition/doctor.json").read_bytes())["audition"]
    heard, others = set(found["heard"]), found["by_kind"].keys() - FAULTS.keys()
    learnt = Figure("audition: share of the learnt faults credited", _share(heard, FAULTS), None)
    return [
        learnt._replace(target="most", is_met=learnt.value > 0.5),
        Figure("audition: share of the other faults credited", _share(heard, others), None),
    ]


def _share(heard: set[str], kinds) -> float:
    return len(heard.intersection(kinds)) / max(1, len(kinds))


def _good(figure: Figure) -> Figure:
    return figure._replace(target=f">= {GOOD}", is_met=figure.value >= GOOD)


def _at_chance(figure: Figure) -> Figure:
    low, high = CHANCE
    return figure._replace(target=f"{low} to {high}", is_met=low <= figure.value <= high)


def _moved(change: Figure, sign: int) -> Figure:
    """A change counts only if its whole interval lies on the right side of zero."""
    is_met = all(sign * end > 0 for end in change.interval or (0,))
    return change._replace(target="above 0" if sign > 0 else "below 0", is_met=is_met)
