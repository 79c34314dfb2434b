"""What runs inside an agent's own process. It uses the standard library alone."""
