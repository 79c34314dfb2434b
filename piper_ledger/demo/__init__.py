"""The demo: a real fault in a small real service, an agent that looks into it, and the operator."""
