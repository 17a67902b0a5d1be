"""What a benchmark reports. docs/research/bench.md defines each measure."""

from typing import Literal

from dubjudge.core.record import Record
from dubjudge.core.verdict import RowError


class Estimate(Record):
    """A figure from `n` items. `value` is null with no data; `interval`, if it never varied."""

    value: float | None
    interval: tuple[float, float] | None
    n: int


NO_DATA = Estimate(value=None, interval=None, n=0)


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
    """A judge against a labelled set of dubs.

    Attributes:
        manifest: The set's path.
        label_sources: How many rows each source of labels gave.
        unlabelled_rows: How many rows were left out for having no label.
        unreadable_rows: The rows that were left out because they could not be read.
        judge: The judge's signatures, and its rows in error, which count against it.
        against: The same for the second judge, if there was one.
        seed: What seeded the resampling.
        resamples: How many resamples each 95% interval rests on.
        measures: The figures over all rows.
        by_language: The figures per target language, if they were asked for.
    """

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

    @property
    def has_errors(self) -> bool:
        """Whether any row could not be read, or could not be judged by either judge."""
        return any((self.unreadable_rows, self.judge.errors, self.against and self.against.errors))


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
    """A pass-or-reject question against its labels."""

    accuracy: Estimate
    rejections_caught: Estimate


class Detection(Record):
    """How well one class of defect is found, and placed in time."""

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


class RubricPart(Record):
    """The rows of one corpus, scale and split. Labelled pairs are divided by split alone."""

    corpus: str | None
    scale: str | None
    split: str | None
    measures: RubricMeasures
    by_language: dict[str, RubricMeasures] | None


class RubricBenchmark(Record):
    """A judge against a set labelled under a rubric.

    `parts` holds the figures, since scores from different corpora, scales or splits cannot be
    pooled. `format` names the set's layout. The other fields are as in `Benchmark`.
    """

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
    parts: tuple[RubricPart, ...]

    @property
    def has_errors(self) -> bool:
        """Whether any row could not be read or rated."""
        return bool(self.unreadable_rows or self.judge.errors)
