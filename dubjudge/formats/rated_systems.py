"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.formats.systems import read_rated_systems as read_rated_systems  # FORWARD
