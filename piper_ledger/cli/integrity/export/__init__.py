"""Write the ledger out in another format."""
