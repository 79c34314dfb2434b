"""The piper-ledger command. Each folder is a section of --help, and each file in it a command."""
