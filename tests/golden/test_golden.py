"""Ledgers as releases wrote them. Never regenerate one: a new format gets a new folder.

Each signing key here was made for its ledger and protects nothing.
"""

import os
import shutil
from pathlib import Path

import pytest

from harness.services import Site


@pytest.fixture(params=["v1"])
def golden(request, scratch):
    shutil.copytree(Path(__file__).with_name(request.param), scratch / "home")
    with Site(scratch / "home", create=False) as site:
        site.grant(agent=[os.geteuid()], operator=[os.geteuid()])
        yield site


def test_it_verifies_against_an_earlier_checkpoint_and_key(golden):
    earlier = golden.directory / "earlier"
    verdict = golden.json(
        "verify", "--checkpoint", f"{earlier}.checkpoint", "--key", f"{earlier}.key"
    )
    assert (verdict["ok"], verdict["anchored"]) == (True, True)
    assert verdict["size"] == verdict["signed_size"] == 260


def test_it_still_means_what_it_meant(golden):
    assert golden.json("show", "df")["body"]["result"] == {
        "bytes": 2**80,
        "used": 0.99,
        "tiny": 1e-7,
    }
    assert golden.json("show", "question")["body"]["text"] == "Warum? 東京 🙂 \x00\x1b\u2028"
    assert golden.json("show", "p-redacted")["body"] is None
    assert golden.json("chain", "df")["missing"] == ["example.com/other#e-1"]

    standing = {"falls": "stale", "survives": "current", "rescued": "current", "old": "retracted"}
    assert {id: golden.json("status", id)["status"] for id in standing} == standing

    scores = golden.json("calibration")
    counts = [scores[name] for name in ("total", "resolved", "not_observed", "annulled")]
    assert counts == [5, 3, 1, 1]
    assert scores["brier"] == pytest.approx((0.2**2 + 0.6**2 + 0.9**2) / 3)


def test_the_writer_goes_on_from_it(golden):
    golden.start("writer")
    receipt = golden.client().claim("Still here", support=[["survives"]])
    golden.stop("writer")
    assert golden.json("verify")["signed_size"] == receipt.seq + 1
