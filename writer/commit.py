"""Making a group of records durable in one transaction."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

from ledger.record import Record
from ledger.storage.reader import LOWEST_STORED_LEVEL, Reader, connect
from ledger.storage.schema import migrate
from ledger.tree.merkle import Frontier, leaf_hash


class Store:
    """The one connection that writes to ledger.db, and the tree over what it has synced."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._db = connect(path, "rw")
        # In WAL mode, FULL syncs the log before COMMIT returns.
        self._db.execute("PRAGMA synchronous = FULL")
        self._db.execute("PRAGMA secure_delete = ON")
        migrate(self._db)
        self.reader = Reader(self._db)
        self.tree = Frontier.read(self.reader.size(), self.reader.node)

    def commit(self, records: Sequence[Record]) -> None:
        """Returns once the records are on disk. After sqlite3.Error, none of them counts."""
        if not records:
            return
        try:
            self._db.execute("BEGIN IMMEDIATE")
            self._insert(records)
            self._db.execute("COMMIT")
        except sqlite3.Error:
            self._db.rollback()
            self.tree = Frontier.read(self.reader.size(), self.reader.node)
            raise

    def _insert(self, records: Sequence[Record]) -> None:
        self._db.executemany(
            "INSERT INTO records VALUES (?, ?, ?, CAST(? AS TEXT), ?, CAST(? AS TEXT))",
            [(r.seq, r.id, r.kind, r.raw_header, r.salt, r.raw_body) for r in records],
        )
        for record in records:
            if nodes := self.tree.push(leaf_hash(record.raw_header), LOWEST_STORED_LEVEL):
                self._db.executemany("INSERT INTO tree VALUES (?, ?, ?)", nodes)
            if record.kind == "redaction":
                self._db.execute(
                    "UPDATE records SET salt = NULL, body = NULL WHERE id = ?", (record.about,)
                )

    def close(self) -> None:
        """Leave everything in the main file, and the log's files in place.

        An account that may only read cannot open a WAL database without those files. SQLite
        removes them when the last connection closes, unless that one is read-only.
        """
        try:
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            with Reader.open(self._path):
                self._db.close()
