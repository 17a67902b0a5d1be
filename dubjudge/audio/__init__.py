"""Decode, downmix, resample and slice audio."""
