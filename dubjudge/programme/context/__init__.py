"""What shows, or is excused, only when a line is set beside the rest of its programme."""
