"""What the agent's confidence is worth."""
