"""Making a group of records durable in one transaction, and erased bodies gone from the disk."""

import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ledger.record import Record
from ledger.storage.files import beside, sync
from ledger.storage.reader import LOWEST_STORED_LEVEL, Reader, connect
from ledger.storage.rows import INSERT
from ledger.storage.schema import migrate
from ledger.tree.merkle import Frontier

_BUSY_TIMEOUT_MS = 2_000


NewRow = tuple[int, str, str, bytes, bytes, bytes]  # seq id kind header salt body


class Group(NamedTuple):
    """Records that commit together, in order: their rows by id, and their hashes."""

    rows: dict[str, NewRow]
    leaves: list[bytes]


class Store:
    """The one connection that writes to ledger.db, and the tree over what it has synced."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # A writer killed between its write and its sync leaves records that can be read and are
        # not yet on disk. This one would sign them, and give receipts for them as duplicates.
        with suppress(FileNotFoundError, PermissionError):
            sync(beside(path, "-wal"))
        self._db = connect(path, "rw")
        self._db.execute(f"PRAGMA busy_timeout = {_BUSY_TIMEOUT_MS}")
        self._db.execute("PRAGMA journal_mode = WAL")
        # In WAL mode, FULL syncs the log before COMMIT returns.
        self._db.execute("PRAGMA synchronous = FULL")
        self._db.execute("PRAGMA secure_delete = ON")
        # Without this, INSERT OR REPLACE would pass the trigger that forbids deleting.
        self._db.execute("PRAGMA recursive_triggers = ON")
        migrate(self._db)
        self.reader = Reader(self._db)
        self.tree = Frontier.read(self.reader.size(), self.reader.node)
        # Whether no erased body can be left in the files. The last writer may not have finished.
        sql = "SELECT 1 FROM records WHERE kind = 'redaction' LIMIT 1"
        self.scrubbed = self._db.execute(sql).fetchone() is None

    def commit(self, group: Group) -> None:
        """Returns once the records are on disk. After sqlite3.Error, none of them counts."""
        if not group.rows:
            return
        tree = self.tree.copy()
        try:
            self._db.execute("BEGIN IMMEDIATE")
            self._insert(group, tree)
            self._db.execute("COMMIT")
        except sqlite3.Error:
            self._db.rollback()
            raise
        self.tree = tree

    def _insert(self, group: Group, tree: Frontier) -> None:
        self._db.executemany(INSERT, group.rows.values())
        if nodes := tree.extend(group.leaves, LOWEST_STORED_LEVEL):
            self._db.executemany("INSERT INTO tree VALUES (?, ?, ?)", nodes)
        for row in group.rows.values():
            if row[2] == "redaction":
                self.scrubbed = False
                erase = "UPDATE records SET salt = NULL, body = NULL WHERE id = ?"
                self._db.execute(erase, (Record(*row[3:]).about,))

    def scrub(self) -> None:
        """Write the zeroed pages over the old ones and empty the log, unless a reader is in it.

        It never waits for that reader, since appends would wait with it. Call it again.
        """
        self._db.execute("PRAGMA busy_timeout = 0")
        try:
            held_up, _, _ = self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        finally:
            self._db.execute(f"PRAGMA busy_timeout = {_BUSY_TIMEOUT_MS}")
        self.scrubbed |= not held_up

    def close(self) -> None:
        """Leave everything in the main file if there is room, and the log's files in place.

        An account that may only read cannot open a WAL database without those files. SQLite
        removes them when the last connection closes, unless that one is read-only.
        """
        with suppress(sqlite3.Error):
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        with Reader.open(self._path):
            self._db.close()
