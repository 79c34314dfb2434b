"""Sending checkpoints off the host, where they hold even root to the history so far."""

from ledger.errors import Unavailable
from piper_ledger.home import Home
from piper_ledger.upkeep.offsite.sending import destinations, send_checkpoint
from resolvers.access import Access
from resolvers.scheduler import Job


def jobs(home: Home, access: Access) -> list[Job]:
    def send() -> None:
        results = send_checkpoint(home, access)
        if failures := [f"{r['target']}: {r['message']}" for r in results if r["result"] != "ok"]:
            raise Unavailable("; ".join(failures))

    settings = destinations(home)
    return [Job("checkpoints", settings.every_s, send)] if settings.targets else []
