"""Engines that run Qwen2.5-Omni, each held to a grammar by Outlines."""
