"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.faults.recipe import loud_rms as loud_rms  # FORWARD
