"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.models.recogniser import RecogniserSettings as Hearing  # FORWARD
