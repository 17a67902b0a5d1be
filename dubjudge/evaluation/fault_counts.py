"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.evaluation.dub_measures import known_faults as known_faults  # FORWARD
from dubjudge.evaluation.dub_measures import clean_sides as clean_sides  # FORWARD
