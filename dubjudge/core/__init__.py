"""Frozen types and errors. Imports nothing heavy."""
