"""From evidence or audio to a verdict."""
