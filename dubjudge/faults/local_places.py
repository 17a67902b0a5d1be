"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.faults.local import pick_sounding as pick_sounding  # FORWARD
from dubjudge.faults.recipe import loud_rms as loud_rms  # FORWARD
