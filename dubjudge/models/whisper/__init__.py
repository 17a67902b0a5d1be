"""Whisper: one encoder pass serves language, transcript, script and states."""
