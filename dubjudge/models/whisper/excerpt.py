"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.models.whisper.segment import STATE_HOP_S as STATE_HOP_S  # FORWARD
from dubjudge.models.whisper.segment import Piece as Piece  # FORWARD
from dubjudge.models.whisper.segment import Segment as Excerpt  # FORWARD
