"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.cli.main import build_program as build_program  # FORWARD
