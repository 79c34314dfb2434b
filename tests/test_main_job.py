def test_what_is_appended_can_be_queried_and_verified(site, history):
    ledger = site.client(source="piper:worker")
    disk = ledger.evidence("df:/var", {"used": 0.99})
    cause = ledger.claim("The disk is full", support=[[disk.id]], parents=[disk.id])
    assert [i["id"] for i in ledger.query("chain", id=cause.id)["items"]] == [disk.id, cause.id]
    site.start("serve")
    assert site.json("log")["items"][0]["id"] == cause.id
    assert site.stop("serve") == site.stop("writer") == 0
    assert site.json("verify")["signed_size"] == 4
    assert history.ask("show", id=history.add("claim", {"text": "x"}))["seq"] == 2
