from piper_ledger.cli.beliefs._standing import show_standing
from piper_ledger.cli.query_command import query_command

command = query_command("status", show_standing, "status c-17", "status c-17 --as-of 22:00")
