"""This file runs before test_served.py, which shares the server and ends it."""

import pytest

from dubjudge import OmniJudge
from tests.rubrics import model_checks


@pytest.fixture(scope="module")
def judge(server):
    with OmniJudge(url=server.url) as judge:
        yield judge


@pytest.mark.parametrize("check", model_checks.CHECKS)
def test_rubric(judge, check, monkeypatch):
    model_checks.shorten_strings(monkeypatch)
    check(judge)
