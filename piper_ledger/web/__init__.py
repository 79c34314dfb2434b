"""HTTP: the table of queries on query.sock."""
