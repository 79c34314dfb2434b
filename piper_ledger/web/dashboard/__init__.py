"""The dashboard: a read-only site over the queries, with no script and nothing from outside."""
