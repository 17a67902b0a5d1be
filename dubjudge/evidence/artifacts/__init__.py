"""Technical defects: the detectors, in `local` and `sustained`, and what they share."""
