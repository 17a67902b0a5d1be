"""Readers and writers for the files that teams bring."""
