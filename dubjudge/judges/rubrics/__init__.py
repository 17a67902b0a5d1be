"""Questions that need no source clip. A rubric is data: see `rubric`."""
