"""Labelled sets, the fault generator and fitting."""
