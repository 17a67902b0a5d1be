"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.calibration.logit import LabelledPair as LabelledPair  # FORWARD
from dubjudge.calibration.logit import fit_dimension as fit_dimension  # FORWARD
