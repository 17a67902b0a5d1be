"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.evaluation.results import RatedRow as Outcome  # FORWARD
from dubjudge.evaluation.results import RatedRow as RatedRow  # FORWARD
from dubjudge.evaluation.results import Rate as Rate  # FORWARD
from dubjudge.evaluation.results import rate_blind as rate_blind  # FORWARD
from dubjudge.evaluation.results import read_ratings as read_ratings  # FORWARD
