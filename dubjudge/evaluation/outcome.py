"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# mypy: implicit-reexport
# fmt: off
from dubjudge.evaluation.results import JudgedRow as Outcome  # FORWARD
from dubjudge.runner.jobs import RowResult as Result  # FORWARD
