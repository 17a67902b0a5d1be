"""Whole episodes: from tracks and cues to audited lines."""
