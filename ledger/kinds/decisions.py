"""What the agent could have done, chose and did."""

from ledger.kinds.kind import Kind

KINDS: tuple[Kind, ...] = ()
