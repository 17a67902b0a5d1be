"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.cli.options import JudgeOptions as JudgeOptions  # FORWARD
from dubjudge.cli.options import NoCache as NoCache  # FORWARD
from dubjudge.cli.options import open_judge as open_judge  # FORWARD
from dubjudge.cli.options import refuse_calibration_of_rubric as refuse_calibration_of_rubric  # FORWARD
from dubjudge.cli.options import refuse_options as refuse_options  # FORWARD
from dubjudge.cli.options import takes_judge as takes_judge  # FORWARD
