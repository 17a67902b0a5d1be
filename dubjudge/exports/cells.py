"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.exports.tables import Cell as Cell  # FORWARD
from dubjudge.exports.tables import ExportTable as Table  # FORWARD
from dubjudge.exports.tables import cell_text as cell_text  # FORWARD
from dubjudge.exports.tables import csv_bytes as csv_bytes  # FORWARD
__all__ = ["Cell", "Table", "cell_text", "csv_bytes"]
