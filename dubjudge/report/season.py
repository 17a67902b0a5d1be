"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.report.summary import EpisodeSummary as EpisodeSummary  # FORWARD
from dubjudge.report.summary import print_season as print_season  # FORWARD
