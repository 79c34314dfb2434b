"""Recording calls as they happen, linked by the run that they happen in."""
