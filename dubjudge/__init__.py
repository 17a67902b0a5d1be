"""Judge dubbed and translated speech against its source."""
