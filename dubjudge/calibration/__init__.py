"""Fitting the acoustic judge to a team's own labels."""
