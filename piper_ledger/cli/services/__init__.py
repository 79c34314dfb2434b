"""Run and look after the services."""
