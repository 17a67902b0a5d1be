"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.faults.generator import Takes as Takes  # FORWARD
from dubjudge.faults.generator import KINDS_NEEDING_WORDS as KINDS_NEEDING_WORDS  # FORWARD
