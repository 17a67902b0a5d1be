"""The judge that rests on calibrated measurements."""
