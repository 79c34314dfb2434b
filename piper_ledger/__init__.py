"""Record what an agent does, believes and predicts in a ledger that it cannot rewrite.

Only the names in `__all__` are public. Using them loads the standard library alone.
"""

from piper_ledger.agent.client import Client, Receipt
from piper_ledger.errors import ConfigError, LedgerError, Refused, Unreachable

__all__ = ["Client", "ConfigError", "LedgerError", "Receipt", "Refused", "Unreachable"]
