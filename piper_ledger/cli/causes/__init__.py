"""Test causes, and the agent's grasp of them."""
