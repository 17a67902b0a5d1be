"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.formats.table import FORMULA_ERRORS as FORMULA_ERRORS  # FORWARD
from dubjudge.formats.table import cell_text as cell_text  # FORWARD
