"""Rating speech that has no source clip, under a rubric that a TOML file declares."""
