"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.audio.frames import mel_power as mel_power  # FORWARD
