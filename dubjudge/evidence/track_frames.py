"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.evidence.survey import BLOCK_S as BLOCK_S  # FORWARD
from dubjudge.evidence.survey import RUN_UP_S as RUN_UP_S  # FORWARD
from dubjudge.evidence.survey import SPEECH_BAND_HZ as SPEECH_BAND_HZ  # FORWARD
from dubjudge.evidence.survey import DETECTOR_LEVEL_DBFS as DETECTOR_LEVEL_DBFS  # FORWARD
from dubjudge.evidence.survey import GAIN_STEP_DB as GAIN_STEP_DB  # FORWARD
from dubjudge.evidence.survey import MAX_GAIN_DB as MAX_GAIN_DB  # FORWARD
from dubjudge.evidence.survey import TrackFrames as TrackFrames  # FORWARD
from dubjudge.evidence.survey import measure_frames as measure_frames  # FORWARD
from dubjudge.evidence.survey import _measure_block as _measure_block  # FORWARD
from dubjudge.evidence.survey import _blocks_16k as _blocks_16k  # FORWARD
