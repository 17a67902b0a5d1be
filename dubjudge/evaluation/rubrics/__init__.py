"""How well a judge agrees with labels under a rubric, and systems ranked by one."""
