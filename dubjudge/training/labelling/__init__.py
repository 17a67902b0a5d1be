"""From a team's recordings to training rows."""
