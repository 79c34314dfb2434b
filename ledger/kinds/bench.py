"""Records of the causal bench."""

from ledger.kinds.kind import Kind

KINDS: tuple[Kind, ...] = ()
