"""Many hosts' ledgers in one PostgreSQL database, which is also their witness.

`schema` is what the database enforces, `enrolment` admits hosts, `mirror` runs on each of them, and
`questions` and `verifying` read what they delivered.
"""

from importlib.util import find_spec

from ledger.errors import InputError

if find_spec("psycopg") is None:
    raise InputError("a fleet needs psycopg. Install it with: pip install 'piper-ledger[postgres]'")
