"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.evaluation.metrics import GroupedCounts as GroupedCounts  # FORWARD
from dubjudge.evaluation.metrics import estimate as estimate  # FORWARD
