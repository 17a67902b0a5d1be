"""Recipes that put one known fault into a clean take."""
