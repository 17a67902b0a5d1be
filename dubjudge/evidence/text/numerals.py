"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.evidence.text.spoken_forms import MAX_CARDINAL_DIGITS as MAX_CARDINAL_DIGITS  # FORWARD
from dubjudge.evidence.text.spoken_forms import NUMERAL_PATTERN as NUMERAL_PATTERN  # FORWARD
from dubjudge.evidence.text.spoken_forms import _DECIMAL_POINT_LANGUAGES as _DECIMAL_POINT_LANGUAGES  # FORWARD
from dubjudge.evidence.text.spoken_forms import _CHINESE_DIGITS as _CHINESE_DIGITS  # FORWARD
from dubjudge.evidence.text.spoken_forms import numeral_value as numeral_value  # FORWARD
from dubjudge.evidence.text.spoken_forms import spell as spell  # FORWARD
from dubjudge.evidence.text.spoken_forms import say_digits as say_digits  # FORWARD
from dubjudge.evidence.text.spoken_forms import say_numeral as say_numeral  # FORWARD
from dubjudge.evidence.text.spoken_forms import _spell_chinese as _spell_chinese  # FORWARD
from dubjudge.evidence.text.spoken_forms import _chinese_places as _chinese_places  # FORWARD
