"""The writer from start to stop."""

import fcntl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import structlog

from ledger.errors import InputError, Refusal
from ledger.roles import ROLES
from ledger.sockets import listen
from writer.commit import Store
from writer.order import Sequencer
from writer.server import Server
from writer.settings import Settings
from writer.sign import Notary

log = structlog.get_logger()


@contextmanager
def sole_writer(ledger: Path) -> Iterator[None]:
    """The kernel drops this lock when the process dies, so a crash needs no cleaning up."""
    path = ledger.with_name(ledger.name + ".lock")
    try:
        path.touch(0o600)
        lock = path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Run this as the writer's account") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refusal("conflict", f"{ledger}: a writer is running on it already") from None
        yield


def run(settings: Settings) -> None:
    files = settings.files
    with sole_writer(files.ledger), closing(Store(files.ledger)) as store:
        notary = Notary(files)
        notary.check_extends(store.reader)
        sequencer = Sequencer(store.reader, settings.horizon_s)
        grants: dict[str, list[int]] = {
            role: sorted(set(settings.grants.get(role, ()))) for role in ROLES
        }
        if grants != store.reader.grants():
            sequencer.note("ledger.roles", grants)
            store.commit(sequencer.take_group())
        notary.sign(store.tree)
        with listen(settings.socket) as listener:
            try:
                Server(listener, grants, sequencer, store, notary).run()
            finally:
                settings.socket.unlink(missing_ok=True)
        notary.sign(store.tree)
        log.info("writer stopped", size=store.tree.size)
