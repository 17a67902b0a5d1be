"""Audits as files for other people and programs. Each exporter returns the bytes of its file."""
