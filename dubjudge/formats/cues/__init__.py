"""Cue sheets: subtitles, dubbing scripts and tables of lines."""
