"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.evaluation.results import results_by_id as results_by_id  # FORWARD
