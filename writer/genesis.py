"""Starting a new ledger: its key, its database and record 0."""

import os
import re
import sqlite3
from contextlib import closing

from ledger.errors import InputError, Refusal
from ledger.storage.schema import migrate
from ledger.tree.signed_note import Signer, Verifier
from writer.commit import Store
from writer.order import Sequencer
from writer.settings import YEAR_S, Files
from writer.sign import Notary, data_mode, replace_file

_ORIGIN = re.compile(r"[^\s+#\x00-\x1f\x7f-\x9f]+")


def create_ledger(files: Files, origin: str) -> Verifier:
    if not _ORIGIN.fullmatch(origin) or len(origin.encode(errors="replace")) > 200:
        raise InputError(
            f"origin {origin!r}: use up to 200 bytes without spaces, + or #, "
            "such as example.com/ledger/web-1"
        )
    for path in (files.ledger, files.checkpoint, files.signing_key):
        if path.exists():
            raise Refusal("conflict", f"{path} exists already. Choose another --home")
    signer = Signer(origin)
    replace_file(files.signing_key, signer.secret() + "\n", 0o600)
    replace_file(files.verifier_key, f"{signer.verifier}\n", 0o644)
    mode = data_mode(files.ledger)
    os.close(os.open(files.ledger, os.O_CREAT | os.O_EXCL, mode))
    files.ledger.chmod(mode)
    with closing(sqlite3.connect(files.ledger, isolation_level=None)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        migrate(connection)
    with closing(Store(files.ledger)) as store:
        sequencer = Sequencer(store.reader, YEAR_S)
        sequencer.note("ledger.genesis", {"origin": origin, "verifier_key": str(signer.verifier)})
        store.commit(sequencer.take_group())
        Notary(files).sign(store.tree)
    return signer.verifier
