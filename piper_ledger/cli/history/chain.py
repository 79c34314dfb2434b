from piper_ledger.cli.history._records import show_walk
from piper_ledger.cli.query_command import query_command

command = query_command("chain", show_walk, "chain t-7", "chain t-7 --max-depth 3")
