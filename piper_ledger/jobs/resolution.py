"""Closing predictions as they fall due."""

from piper_ledger.home import Home
from resolvers.access import Access
from resolvers.resolution.passes import Resolution
from resolvers.scheduler import Job


def jobs(home: Home, access: Access) -> list[Job]:
    return [Job("resolution", 1, Resolution(access).tick)]
