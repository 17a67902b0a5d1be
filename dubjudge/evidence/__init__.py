"""From one clip to measurements and spans."""
