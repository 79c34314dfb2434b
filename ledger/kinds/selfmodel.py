"""Changes to the agent's model of itself."""

from ledger.kinds.kind import Kind

KINDS: tuple[Kind, ...] = ()
