import json

from piper_ledger.cli.query_command import Answer, query_command
from piper_ledger.cli.terminal import facts, say


def _show(answer: Answer) -> None:
    facts({k: v for k, v in answer.items() if k not in ("body", "redacted", "position", "behind")})
    if answer.get("redacted"):
        say("Its body was redacted. See: piper-ledger redactions", fg="yellow")
        return
    for line in json.dumps(answer["body"], indent=2, ensure_ascii=False).split("\n"):
        say(line)


command = query_command("show", _show, "show c-17")
