"""A run's results as files for other people and programs. `registry` lists the formats."""
