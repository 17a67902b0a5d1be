"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# mypy: implicit-reexport
# fmt: off
from dubjudge.evaluation.results import RatedRow as Outcome  # FORWARD
from dubjudge.evaluation.results import rate_blind as rate_blind  # FORWARD
