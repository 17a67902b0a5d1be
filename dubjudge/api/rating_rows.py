"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.api.ratings import rate_rows as rate_rows  # FORWARD
