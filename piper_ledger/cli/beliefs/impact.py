from piper_ledger.cli.beliefs._standing import show_impact
from piper_ledger.cli.query_command import query_command

command = query_command("impact", show_impact)
