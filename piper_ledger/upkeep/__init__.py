"""Looking after a home's ledger: verifying, proving, copying, redacting and checking its health."""
