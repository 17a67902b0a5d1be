"""Labelled sets for the rubrics: four published formats, and a plain one of our own."""
