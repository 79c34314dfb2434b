from piper_ledger.cli.experiments._reports import show_experiment
from piper_ledger.cli.query_command import query_command

command = query_command("experiment", show_experiment, "experiment resolver:sweep:3f9a1c07be-1")
