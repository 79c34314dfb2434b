"""Prove, protect and copy the record."""
