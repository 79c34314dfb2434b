from piper_ledger.cli.experiments._reports import show_experiment
from piper_ledger.cli.query_command import query_command

command = query_command("experiment", show_experiment)
