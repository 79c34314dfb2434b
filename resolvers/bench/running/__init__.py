"""Drives an agent through worlds, and keeps what happened."""
