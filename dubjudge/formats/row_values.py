"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.formats.records import BadRowError as BadRowError  # FORWARD
from dubjudge.formats.records import parse_each as parse_each  # FORWARD
from dubjudge.formats.records import row_ids as row_ids  # FORWARD
from dubjudge.formats.records import scalar_text as scalar_text  # FORWARD
from dubjudge.formats.records import text_in as text_in  # FORWARD
from dubjudge.formats.records import flag_in as flag_in  # FORWARD
from dubjudge.formats.records import path_in as path_in  # FORWARD
