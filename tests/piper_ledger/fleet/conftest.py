import json
from contextlib import ExitStack

import pytest

from harness.histories import History
from harness.postgres import Postgres
from harness.services import run_command
from piper_ledger.fleet import schema


class Fleet:
    """A database of its own, used through the command line."""

    def __init__(self, server, name):
        self.server, self.name = server, name
        self.dsn = server.dsn(name)
        self.roles = {}

    def enroll(self, host, *options):
        """Give this `History` or `Site` a role of its own."""
        role = self.roles[host.home.directory] = self.server.create_role()
        key = host.home.path("verifier_key")
        return self.json("fleet", "enroll", self.dsn, "--key", key, "--role", role, *options)

    def dsn_of(self, host):
        if host.home.directory not in self.roles:
            self.enroll(host)
        return self.server.dsn(self.name, self.roles[host.home.directory])

    def mirror(self, host, status=0):
        if isinstance(host, History):
            host.sign()
        return self.json("mirror", self.dsn_of(host), "--home", host.home.directory, status=status)

    def ask(self, *words, status=0):
        return self.json(*words, "--fleet", self.dsn, status=status)

    def json(self, *words, status=0):
        result = run_command("--json", *words)
        assert result.status == status, result
        return json.loads(result.out)

    def sql(self, sql, *parameters):
        with self.server.connect(self.name) as connection:
            cursor = connection.execute(sql, parameters or None)
            return cursor.fetchall() if cursor.description else None

    @staticmethod
    def origin(host):
        return host.home.path("verifier_key").read_text().split("+")[0]


@pytest.fixture(scope="session")
def postgres():
    with Postgres("fsync = off", "autovacuum = off") as server:
        yield server


@pytest.fixture(scope="session")
def _template(postgres):
    name = postgres.create_database()
    with postgres.connect(name) as connection, connection.transaction():
        schema.migrate(connection)
    return name


@pytest.fixture
def fleet(postgres, _template):
    name = postgres.create_database(_template)
    yield Fleet(postgres, name)
    with postgres.connect() as connection:
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def histories(scratch):
    """Three ledgers whose clocks agree."""
    with ExitStack() as stack:
        three = [stack.enter_context(History(scratch / name)) for name in "abc"]
        for history in three:
            history.now = three[-1].now + 1
        yield three
