"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.faults.voice import pitch_semitones as pitch_semitones  # FORWARD
from dubjudge.faults.voice import shift_pitch as shift_pitch  # FORWARD
