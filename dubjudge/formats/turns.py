"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.formats.rating_rows import Turn as Turn  # FORWARD
from dubjudge.formats.rating_rows import parse_turns as parse_turns  # FORWARD
