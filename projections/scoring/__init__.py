"""Predictions, what became of them, and what the confidence behind them was worth."""

PROJECTIONS: tuple[str, ...] = ()
QUERIES: dict[str, str] = {}
