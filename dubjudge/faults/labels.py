"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.faults.generator import labels_for as labels_for  # FORWARD
