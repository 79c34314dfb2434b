"""The agent's side of its self-model: it reads, reports and proposes, and decides nothing."""
