"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.api.programme import audit_season as audit_season  # FORWARD
