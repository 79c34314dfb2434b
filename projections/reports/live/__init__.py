"""What live records say: calls and their cost, audits, decisions and canaries."""
