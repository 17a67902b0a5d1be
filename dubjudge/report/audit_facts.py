"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.report.facts import waived_ids as waived_ids  # FORWARD
from dubjudge.report.facts import standing as standing  # FORWARD
