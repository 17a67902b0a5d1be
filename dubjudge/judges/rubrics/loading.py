"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.judges.rubrics.rubric import builtin_names as builtin_names  # FORWARD
from dubjudge.judges.rubrics.rubric import load_rubric as load_rubric  # FORWARD
