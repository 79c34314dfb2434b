"""Whole runs: set up, committed to on the ledger, carried out and concluded."""
