"""Keeping events on disk while the writer is away, and delivering them afterwards."""
