import json
import re
import sqlite3
from contextlib import closing
from hashlib import sha256

import pytest
import rfc8785

from harness.accounts import AGENT


def test_stored_bytes_are_what_the_format_says(history):
    history.add("marker", {}, id="first")
    body = {"text": "Zürich", "meta": {"n": 2**70}}
    history.add("claim", body, id="c", source="", parents=[], support=[["first"]], about=None)
    before, record = history.ledger.get("first"), history.ledger.get("c")

    assert record.raw_body == json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()
    assert len(record.salt) == 16
    assert record.salt != before.salt
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z", record.time)
    assert record.raw_header == rfc8785.dumps(
        {
            "v": 1,
            "seq": before.seq + 1,
            "prev": sha256(b"\x00" + before.raw_header).hexdigest(),
            "time": record.time,
            "uid": AGENT,
            "role": "agent",
            "digest": sha256(record.salt + record.raw_body).hexdigest(),
            "kind": "claim",
            "id": "c",
            "support": [["first"]],
        }
    )


def test_record_zero_names_the_origin_and_its_key(history):
    genesis = history.ledger.at(0)
    key = history.home.path("verifier_key").read_text().strip()
    assert (genesis.kind, genesis.role, genesis.header["prev"]) == (
        "ledger.genesis",
        "writer",
        "0" * 64,
    )
    assert genesis.body == {"origin": key.partition("+")[0], "verifier_key": key}


@pytest.mark.parametrize(
    "statement",
    ["DELETE FROM records", "UPDATE records SET header = '{}'", "UPDATE records SET body = '{}'"],
)
def test_a_slip_in_an_sql_shell_changes_nothing(history, statement):
    db = sqlite3.connect(history.home.path("ledger"))
    with closing(db), pytest.raises(sqlite3.IntegrityError, match="append-only"):
        db.execute(statement)
