"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from scripts.local_trials import DECOYS as DECOYS  # FORWARD
from scripts.local_trials import is_cropped as is_cropped  # FORWARD
from scripts.local_trials import make_trial as make_trial  # FORWARD
from scripts.local_trials import read_takes as read_takes  # FORWARD
