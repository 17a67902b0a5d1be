"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.evaluation.figures import RubricBenchmark as RubricBenchmark  # FORWARD
