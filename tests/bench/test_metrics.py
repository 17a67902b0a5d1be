import numpy as np
import pytest
from sklearn.metrics import accuracy_score, confusion_matrix, f1_score

from dubjudge.core.spans import Span
from dubjudge.evaluation import metrics


@pytest.mark.parametrize("classes", [[0, 1, 2], [0, 2], [1]])
def test_accuracy_and_f1_are_scikit_learns(classes):
    rng = np.random.default_rng(0)
    labels = rng.choice(classes, 200)
    answers = np.where(rng.random(200) < 0.6, labels, rng.integers(4, size=200))
    confusion = confusion_matrix(labels, answers, labels=range(4))[:3].astype(float)
    assert metrics.accuracy(confusion) == pytest.approx(accuracy_score(labels, answers))
    expected = f1_score(labels, answers, labels=classes, average="macro")
    assert metrics.macro_f1(np.stack([confusion] * 2)) == pytest.approx([expected] * 2)


def test_calibration_error_weighs_each_bin_by_its_answers():
    # 4 answers at 0.6 with 3 right, and 6 at 0.9 with 3 right: 0.4 * 0.15 + 0.6 * 0.4.
    bins = np.array([[4, 0, 6], [2.4, 0, 5.4], [3, 0, 3]])
    assert metrics.calibration_error(*bins) == pytest.approx(0.3)


def test_alpha():
    # Of 9 votes 5 are one class and 4 the other; the split panel adds 2 to the disagreements.
    panels = np.array([[3, 0], [2, 1], [0, 3]], dtype=float)
    coincidence = sum(map(metrics.coincidences, panels))
    assert coincidence.tolist() == [[4, 1], [1, 3]]
    assert metrics.krippendorff_alpha(coincidence) == pytest.approx(1 - 8 * 2 / (2 * 5 * 4))
    assert np.isnan(metrics.krippendorff_alpha(metrics.coincidences(panels[0])))


@pytest.mark.parametrize(
    ("first", "second", "iou"),
    [
        ((1, 3), (2, 4), 1 / 3),
        ((1, 2), (2, 3), 0),
        ((1, 1), (1, 1), 1),
        ((1, 1), (1.05, 1.05), 1 / 3),
    ],
)
def test_span_iou(first, second, iou):
    assert metrics.span_iou(Span(*first), Span(*second)) == pytest.approx(iou)


def test_no_data_is_not_zero():
    assert np.isnan(metrics.accuracy(np.zeros((3, 4))))
    assert np.isnan(metrics.macro_f1(np.zeros((3, 4))))
    assert np.isnan(metrics.calibration_error(*np.zeros((3, 10))))
    assert np.isnan(metrics.krippendorff_alpha(np.zeros((3, 3))))
