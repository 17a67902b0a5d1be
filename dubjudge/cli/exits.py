"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.cli.output import Exit as Exit  # FORWARD
