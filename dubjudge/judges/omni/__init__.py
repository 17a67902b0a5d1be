"""The omni judge: an audio language model, with its claims checked against measurements."""
