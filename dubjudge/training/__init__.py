"""Rows, rewards and the stages that train an omni judge."""
