"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.evaluation.benchmark import benchmark_rubric as benchmark_rubric  # FORWARD
from dubjudge.evaluation.rubric_measures import score_names as score_names  # FORWARD
