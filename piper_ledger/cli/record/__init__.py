"""Put things on the ledger."""
