"""Keeping checkpoints where root on the ledger's host cannot change them."""
