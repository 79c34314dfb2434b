"""Plans, replays and findings of experiments."""

from ledger.kinds.kind import Kind

KINDS: tuple[Kind, ...] = ()
