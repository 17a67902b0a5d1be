"""Listening to a run in a browser: the local server, the review page and blind labelling."""
