"""Verifying the ledger, and backing it up."""

from piper_ledger.home import Home
from piper_ledger.upkeep.routine import look_after, routine
from resolvers.access import Access
from resolvers.scheduler import Job


def jobs(home: Home, access: Access) -> list[Job]:
    settings = routine(home)
    return [Job("upkeep", settings.every_s, lambda: look_after(home, access, settings))]
