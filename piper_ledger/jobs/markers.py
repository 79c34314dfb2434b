"""Polling GitHub repositories for causal markers."""

from functools import partial
from typing import Annotated

from pydantic import Field

from ledger.errors import InputError
from ledger.kinds.fields import Strict
from piper_ledger.agent.scrubbing import Scrubber
from piper_ledger.config import read_section
from piper_ledger.home import Home
from piper_ledger.importers.markers.github import Repository
from piper_ledger.importers.markers.recording import record_markers
from resolvers.access import Access
from resolvers.files.text import read_text
from resolvers.scheduler import Job


class _Settings(Strict):
    repositories: list[Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]+/[A-Za-z0-9_.-]+$")]] = Field(
        default_factory=list
    )
    authors: list[str] | None = None
    token_file: str | None = None
    api: str = Field("https://api.github.com", pattern=r"^https?://[^\s@]+$")
    every_s: float = Field(300, ge=1)


def jobs(home: Home, access: Access) -> list[Job]:
    settings = read_section(home, "markers", _Settings)
    authors = None if settings.authors is None else {name.lower() for name in settings.authors}

    def token() -> str | None:
        # Read each time, since an app's token lasts only an hour.
        if settings.token_file is None:
            return None
        path = home.directory / settings.token_file
        words = read_text(path).split()
        if len(words) != 1 or not words[0].isascii():
            raise InputError(f"{path}: must hold one GitHub token and nothing else")
        return words[0]

    def poll(repository: Repository) -> None:
        scrubber = Scrubber.for_home(home)
        for places in repository.changes():
            trusted = [p for p in places if authors is None or (p.author or "").lower() in authors]
            record_markers(access, trusted, scrubber)

    return [
        Job(
            f"markers {name}",
            settings.every_s,
            partial(poll, Repository(settings.api, name, token)),
        )
        for name in settings.repositories
    ]
