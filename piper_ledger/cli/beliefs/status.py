from piper_ledger.cli.beliefs._standing import show_standing
from piper_ledger.cli.query_command import query_command

command = query_command("status", show_standing)
