"""The commands that empty the inbox."""

import shlex


def relate(site, **claims):
    for id, words in claims.items():
        relation = dict(zip(("subject", "type", "object"), words.split(), strict=True))
        site.send({"kind": "claim", "id": id, "body": {"relation": relation}})


def standing(site, *ids):
    return [site.json("status", id)["status"] for id in ids]


def test_choosing_a_side_retracts_every_claim_on_the_other(site):
    relate(site, a="retries causes load", b="retries prevents load", c="retries prevents load")
    assert site.json("choose", "a", "--reason", "r", "--dry-run")["claims"] == ["c", "b"]
    printed = next(line for line in site.run("inbox").out.splitlines() if " choose a " in line)
    assert site.run(*shlex.split(printed)[1:]).status == 0
    assert standing(site, "a", "b", "c") == ["current", "retracted", "retracted"]
    assert site.json("inbox")["total"] == 0
    assert site.json("choose", "a", "--reason", "r", status=1)["error"]["code"] == "not_found"


def test_a_cycle_is_broken_by_naming_the_edge_to_give_up(site):
    relate(site, a="x causes y", b="y causes z", c="z causes x")
    assert "--against" in site.run("choose", "a", "--reason", "r").err
    site.json("choose", "--against", "c", "--reason", "r")
    assert standing(site, "a", "b", "c") == ["current", "current", "retracted"]


def test_a_reviewed_contradiction_returns_when_a_claim_joins_it(site):
    relate(site, a="retries causes load", b="retries prevents load")
    assert site.run("review").status == 2
    assert site.json("review", "a", "nothing", status=1)["error"]["code"] == "not_found"
    assert [site.json("review", "a")["reviewed"] for _ in range(2)] == [1, 0]
    assert "Reviewed, and unchanged since: 1" in site.run("inbox").out
    relate(site, c="retries prevents load")
    assert site.json("review", "--all")["reviewed"] == 1
    assert site.json("contradictions")["total"] == 1
