"""A real PostgreSQL server on a unix socket in a temporary directory, and ledgers to fill it."""

import itertools
import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.sql import SQL, Identifier

from harness.services import require_program

PASSWORD = "s3cret-Xq7"


class Postgres:
    """Every login needs the password, as over a network."""

    def __init__(self, *settings):
        versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self._programs = Path(require_program("initdb", *versions)).resolve().parent
        self.directory = Path(tempfile.mkdtemp(prefix="pl-pg-"))
        self._settings = settings
        self._numbers = itertools.count()
        self._account = {}
        if os.geteuid() == 0:  # as which the server refuses to run
            nobody = pwd.getpwnam("nobody")
            os.chown(self.directory, nobody.pw_uid, nobody.pw_gid)
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def __enter__(self):
        secret = self.directory / "password"
        secret.write_text(PASSWORD)
        secret.chmod(0o644)
        options = "-U owner -A password -E UTF8 --locale C --no-sync --pwfile password"
        self._run("initdb", *options.split())
        with (self.directory / "data" / "postgresql.conf").open("a") as file:
            socket = f"unix_socket_directories = '{self.directory}'"
            print(
                "listen_addresses = ''", "port = 5432", socket, *self._settings, sep="\n", file=file
            )
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.directory)

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--timeout", "200", "--log", "log")

    def crash(self):
        self._run("pg_ctl", "stop", "--mode", "immediate")

    def dsn(self, database="postgres", role="owner"):
        place = {"host": str(self.directory), "port": 5432, "dbname": database}
        return make_conninfo(**place, user=role, password=PASSWORD)

    def connect(self, database="postgres", role="owner"):
        return psycopg.connect(self.dsn(database, role), autocommit=True)

    def create_database(self, template="template0", options=""):
        name = f"fleet_{next(self._numbers)}"
        with self.connect() as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template} {options}")
        return name

    def create_role(self):
        name = f'Host "{next(self._numbers)}"'
        with self.connect() as connection:
            sql = SQL("CREATE ROLE {} LOGIN PASSWORD {}").format(Identifier(name), PASSWORD)
            connection.execute(sql)
        return name

    def _run(self, program, *words):
        line = [self._programs / program, *words, "-D", self.directory / "data"]
        subprocess.run(
            line, cwd=self.directory, check=True, stdout=subprocess.DEVNULL, **self._account
        )
