"""One located detector per kind of technical defect."""
