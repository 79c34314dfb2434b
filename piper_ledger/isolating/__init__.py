"""What isolation means in a given home: its roles, its files, and a ledger to use instead."""

from collections.abc import Iterable
from pathlib import Path

from piper_ledger.config import grants
from piper_ledger.home import Home
from piper_ledger.isolating.throwaway import throwaway_ledger
from resolvers.isolation import Isolation


def isolation_for(
    home: Home, account: str | None, pass_env: Iterable[str] = (), secrets: Iterable[Path] = ()
) -> Isolation:
    return Isolation(
        account=account,
        role_uids=frozenset(uid for uids in grants(home).values() for uid in uids),
        secrets=(*map(home.path, ("ledger", "views", "signing_key")), *secrets),
        pass_env=tuple(pass_env),
        start_ledger=throwaway_ledger,
    )
