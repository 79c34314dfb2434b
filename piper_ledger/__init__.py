"""Record what an agent does, believes and predicts in a ledger that it cannot rewrite."""
