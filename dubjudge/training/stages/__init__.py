"""The stages. Each says what a batch costs; `training.loop` does the rest."""
