"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.exports.registry import FORMATS as FORMATS  # FORWARD
