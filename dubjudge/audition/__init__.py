"""Put a small labelled set through the omni judge's model, and say whether to trust it."""
