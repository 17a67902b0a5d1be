import json
import math

import numpy as np
import pytest

from dubjudge.judges.cut_points import CUT_POINTS, FITTED_PATH, SET_BY_HAND, CutPoints
from scripts.fit_cut_points import FITTED_ON, RATES, fit_row


@pytest.mark.parametrize("sign", [1, -1])
def test_a_fitted_row_flags_new_lines_at_the_stated_rates(sign):
    row = CutPoints("score", sign * 0.5, sign * 1.0, lower_is_worse=sign < 0, certain=sign * 2.0)
    seen, new = np.random.default_rng(0).normal(size=(2, 20_000))

    fitted = CutPoints(**vars(row) | fit_row(row, seen.tolist())["moved"])

    found = [fitted.severity(sign * score) for score in new]
    assert 1 - found.count(None) / len(new) == pytest.approx(RATES["minor"], rel=0.2)
    assert found.count("major") / len(new) == pytest.approx(RATES["major"], rel=0.2)
    assert fitted.confidence(fitted.minor) < fitted.confidence(fitted.major) < 0.98


def test_a_row_that_is_quiet_enough_stays_as_it_is():
    assert fit_row(CutPoints("score", 0.5, 1.0), [3.0, 0.4, *[-math.inf] * 300])["moved"] == {}


def test_the_shipped_fit_is_in_use_and_spares_what_can_fail_a_take():
    rows = json.loads(FITTED_PATH.read_text(encoding="utf-8"))["rows"]

    assert set(rows) == set(FITTED_ON)
    for name, row in rows.items():
        assert math.isnan(SET_BY_HAND[name].critical)
        assert all(getattr(CUT_POINTS[name], key) == cut for key, cut in row["moved"].items())
