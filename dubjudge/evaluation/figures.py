"""What a benchmark reports. docs/bench.md defines each measure."""

from typing import Literal

from dubjudge.core.record import Record
from dubjudge.core.verdict import RowError


class Estimate(Record):
    """A figure from `n` items. `value` is null with no data; `interval`, if it never varied."""

    value: float | None
    interval: tuple[float, float] | None
    n: int


class ListenerAgreement(Record):
    """Each listener against the majority of the others, and all of them by Krippendorff's alpha."""

    accuracy: Estimate
    macro_f1: Estimate
    alpha: Estimate


class Agreement(Record):
    """Winners against labels. `confusion` is keyed by the label and then by the judge's answer."""

    accuracy: Estimate
    winner_accuracy: Estimate
    tie_accuracy: Estimate
    macro_f1: Estimate
    judge_tie_rate: Estimate
    label_tie_rate: Estimate
    confusion: dict[str, dict[str, int]]
    listeners: ListenerAgreement | None


class ReliabilityBin(Record):
    """The answers given with a confidence from `low` up to `high`."""

    low: float
    high: float
    confidence: float
    accuracy: Estimate


class CoveragePoint(Record):
    """What is left when only answers of at least this confidence are kept."""

    min_confidence: float
    coverage: Estimate
    accuracy: Estimate


class Confidence(Record):
    """Whether the judge's probabilities can be believed."""

    calibration_error: Estimate
    reliability: tuple[ReliabilityBin, ...]
    coverage: tuple[CoveragePoint, ...]


class SwapConsistency(Record):
    """How often an answer is mirrored when A and B change places, and how far `p_a` is from it."""

    overall: Estimate
    dimensions: Estimate
    p_a_shift: Estimate


class FaultFigures(Record):
    """One kind of fault, or all of them."""

    precision: Estimate
    recall: Estimate
    span_iou: Estimate
    span_iou_when_named: Estimate
    caught: Estimate
    false_alarms: int


class CleanFigures(Record):
    """The dubs that are known to have no fault."""

    passed: Estimate
    failed: Estimate
    speech_s: float
    false_alarms_per_minute: Estimate
    serious_false_alarms_per_minute: Estimate


class Difference(Record):
    """This judge minus the other, with the two-sided p-value of a permutation test."""

    judge: Estimate
    against: Estimate
    difference: Estimate
    p_value: float | None


class Measures(Record):
    """Every figure for one set of rows. `swap` and `paired` are null where not measured."""

    rows: int
    source_lines: int
    forced_choice_accuracy: Estimate
    overall: Agreement
    all_dimensions: Agreement
    dimensions: dict[str, Agreement]
    overall_confidence: Confidence
    dimension_confidence: Confidence
    swap: SwapConsistency | None
    all_faults: FaultFigures
    faults: dict[str, FaultFigures]
    clean: CleanFigures
    paired: dict[str, Difference] | None


class JudgeRun(Record):
    """Who judged, and the rows that it gave no result for."""

    signatures: tuple[str, ...]
    errors: tuple[RowError, ...]


class Benchmark(Record):
    """A judge against a labelled set."""

    schema_version: Literal[1] = 1
    manifest: str
    label_sources: dict[str, int]
    unlabelled_rows: int
    unreadable_rows: tuple[RowError, ...]
    judge: JudgeRun
    against: JudgeRun | None
    seed: int
    resamples: int
    measures: Measures
    by_language: dict[str, Measures] | None
