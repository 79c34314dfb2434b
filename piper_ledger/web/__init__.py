"""HTTP: the table of queries, on query.sock and on a loopback port."""
