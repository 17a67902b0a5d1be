"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off


from dubjudge.store.run import LINE_SETTINGS as LINE_SETTINGS  # FORWARD
