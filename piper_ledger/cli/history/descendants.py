from piper_ledger.cli.history._records import show_walk
from piper_ledger.cli.query_command import query_command

command = query_command("descendants", show_walk, "descendants e-1 --limit 20")
