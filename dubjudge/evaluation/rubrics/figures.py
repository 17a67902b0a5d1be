"""What a rubric's benchmark reports. docs/bench.md defines each measure."""

from typing import Literal

from dubjudge.core.record import Record
from dubjudge.core.verdict import RowError
from dubjudge.evaluation.figures import Estimate, JudgeRun


class Preferences(Record):
    """All but `tie_accuracy` are of the pairs labelled A or B."""

    accuracy: Estimate
    macro_accuracy: Estimate
    forced_choice_accuracy: Estimate
    by_subset: dict[str, Estimate]
    answered_tie: int
    answered_unknown: int
    tie_accuracy: Estimate


class Correlation(Record):
    """`unscored` rows have a label and no score, and are left out."""

    pearson: Estimate
    spearman: Estimate
    unscored: int


class GateAgreement(Record):
    accuracy: Estimate
    rejections_caught: Estimate


class Detection(Record):
    f1: Estimate
    precision: Estimate
    recall: Estimate
    span_iou: Estimate


class RubricMeasures(Record):
    """`mean_correlation` is null unless several averaged dimensions have labels."""

    rows: int
    groups: int
    preferences: Preferences | None
    dimensions: dict[str, Correlation]
    mean_correlation: Correlation | None
    gates: dict[str, GateAgreement]
    defects: dict[str, Detection]


class Part(Record):
    """Rows that may be pooled. Pairs are parted by split alone."""

    corpus: str | None
    scale: str | None
    split: str | None
    measures: RubricMeasures
    by_language: dict[str, RubricMeasures] | None


class RubricBenchmark(Record):
    schema_version: Literal[1] = 1
    manifest: str
    rubric: str
    format: str
    label_sources: dict[str, int]
    unlabelled_rows: int
    unreadable_rows: tuple[RowError, ...]
    judge: JudgeRun
    seed: int
    resamples: int
    parts: tuple[Part, ...]
