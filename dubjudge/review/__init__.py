"""Listening to a run: the review page, blind labelling, and what they export."""
