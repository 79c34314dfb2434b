import asyncio
import json
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import piper_ledger
from harness.accounts import AGENT, as_account, require_accounts
from harness.agents import finish, kill_writer, recorded, run_agent, start_agent, texts
from piper_ledger import AsyncClient, Client, Refused, Unreachable


def note(text, **fields):
    return {"kind": "message", "body": {"role": "user", "text": str(text)}, **fields}


@contextmanager
def losing_replies(site, scratch, lost):
    """A home whose socket passes requests to the real writer, and hangs up on some replies."""
    home = scratch / "lossy"
    home.mkdir()
    replies = []

    def relay(listener):
        while True:
            try:
                peer, _ = listener.accept()
            except OSError:
                return
            with peer, peer.makefile("rb") as lines:
                for line in lines:
                    replies.extend(site.send(line.strip()))
                    if len(replies) in lost:
                        break
                    peer.sendall(json.dumps(replies[-1]).encode() + b"\n")

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(home / "append.sock"))
        listener.listen()
        threading.Thread(target=relay, args=[listener], daemon=True).start()
        yield home
        listener.shutdown(socket.SHUT_RDWR)
    assert len(replies) >= max(lost)


def test_there_is_a_method_for_each_kind_that_an_agent_writes(site, ledger):
    seen = ledger.evidence("df:/var", {"used": 0.99, "inodes": 2**70, "où": "é"})
    cause = ledger.claim("Full disk", support=[[seen.id]], confidence=0.8)
    plan = ledger.decide("What now?", options=["clean", "wait"], choice="clean")
    guess = ledger.predict("It holds", 0.7, within=60, condition=(plan.id, "clean"))
    call = ledger.tool_call("rm", result=0, meta={"host": "a"})
    ledger.repair("Cleaned", about=plan.id, option="clean")
    ledger.opportunity(call.id, detector="why-words")
    ledger.message("assistant", "Done", model="m", cost={"input_tokens": 5})
    ledger.marker("https://example.org/1")
    ledger.support(cause.id, [[call.id]])
    ledger.dispute(guess.id, "Wrong disk")
    ledger.retract(seen.id, "Wrong host")
    items = recorded(site)
    assert len({item["kind"] for item in items}) == 12
    assert items[0]["body"]["content"] == {"used": 0.99, "inodes": 2**70, "où": "é"}
    assert (items[0]["seq"], items[0]["hash"], items[0]["source"]) == (seen.seq, seen.hash, "test")


def test_refusal_names_the_event_and_stores_none_of_the_batch(site, ledger):
    with pytest.raises(Refused, match=r"body\.confidence") as refusal:
        ledger.append_many([note(1), {"kind": "claim", "body": {"text": "x", "confidence": 80}}])
    assert (refusal.value.code, refusal.value.index) == ("invalid", 1)
    assert recorded(site) == []


def test_with_no_writer_the_error_says_how_to_start_one(new_site):
    with pytest.raises(Unreachable, match="piper-ledger up"):
        new_site.client(retry_for=0).append(note(1))


def test_threads_and_forks_each_get_their_own_receipts(site, scratch):
    code = """
        import os
        from concurrent.futures import ThreadPoolExecutor
        from piper_ledger import Client

        ledger = Client()
        ledger.message("user", "before the fork")
        child = os.fork()

        def append(n):
            id = f"{child}-{n}"
            assert ledger.message("user", id, id=id).id == id

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(append, range(100)))
        assert not child or os.waitpid(child, 0)[1] == 0
    """
    run_agent(site, scratch, code)
    assert len(set(texts(site))) == len(texts(site)) == 201


def test_lost_reply_is_retried_and_stored_once(site, scratch):
    with losing_replies(site, scratch, {1}) as home, Client(home=home) as ledger:
        assert ledger.message("user", "once").duplicate
    assert texts(site) == ["once"]


def test_append_waits_for_a_writer_that_is_restarting(site):
    ledger = site.client(retry_for=90)
    ledger.append(note(1))
    kill_writer(site)
    with ThreadPoolExecutor() as pool:
        second = pool.submit(ledger.append, note(2))
        site.start("writer")
        assert not second.result().spooled
    assert texts(site) == ["1", "2"]


def test_pipeline_keeps_order_and_stores_once_across_lost_replies(site, scratch):
    batches = [[note(10 * b + n) for n in range(10)] for b in range(12)]
    with losing_replies(site, scratch, {2, 3, 9}) as home:
        receipts = [r for batch in Client(home=home).pipeline(batches) for r in batch]
    assert texts(site) == [str(n) for n in range(120)]
    assert [r.id for r in receipts] == [item["id"] for item in recorded(site)]


def test_pipeline_outlives_a_killed_writer(site):
    def batches():
        for b in range(8):
            if b == 4:
                kill_writer(site)
                site.start("writer")
            yield [note(100 * b + n) for n in range(100)]

    assert sum(map(len, site.client().pipeline(batches()))) == 800
    assert texts(site) == [str(n) for n in range(800)]


def test_pipeline_stops_at_a_refused_batch(ledger):
    receipts = ledger.pipeline([[note(1)], [{"kind": "nonsense", "body": {}}], [note(3)]])
    assert len(next(receipts)) == 1
    with pytest.raises(Refused, match="unknown kind"):
        next(receipts)


def test_async_client_appends_and_asks(site):
    site.start("serve")

    async def main():
        async with AsyncClient(home=site.directory) as ledger, ledger.run("r") as run:
            seen = await asyncio.gather(*(ledger.evidence("df", n) for n in range(5)))
            cause = await ledger.claim("Full", support=[[each.id for each in seen]])
            assert await ledger.check(cause.id)
            return run.id, await ledger.query("chain", id=cause.id)

    root, chain = asyncio.run(main())
    assert chain["items"][0]["id"] == root
    assert len(recorded(site)) == 7


def test_query_is_answered_without_serve_for_one_who_can_read_the_ledger(ledger):
    assert ledger.query("show", id=ledger.append(note("a")).id)["body"]["text"] == "a"


def test_every_public_name_can_be_imported():
    assert all(getattr(piper_ledger, name).__name__ == name for name in piper_ledger.__all__)


def test_agent_in_another_account_with_its_own_ledger_py_loses_nothing_to_a_killed_writer(
    new_site, scratch
):
    require_accounts()
    site = new_site
    site.grant(agent=[AGENT], operator=[os.geteuid()])
    site.start("writer")
    site.start("serve")
    (scratch / "ledger.py").write_text("MINE = True\n")
    state = scratch / "state"
    state.mkdir()
    os.chown(state, AGENT, AGENT)
    code = """
        import os, sys
        before = set(sys.modules)
        import ledger as mine
        import piper_ledger
        from piper_ledger import *

        ledger = Client(source="agent")
        assert not os.access(os.environ["PIPER_LEDGER_HOME"] + "/ledger.db", os.R_OK)

        @ledger.tool
        def square(n):
            return n * n

        with ledger.run("night"):
            for n in range(300):
                if n == 100:
                    print("under way", flush=True)
                if n == 200:
                    input()
                result = ledger.capture(square, n)
            claim = ledger.claim("Squares grow", support=[[result.id]])
            assert claim.spooled
            print("done", flush=True)
            input()
        assert ledger.flush(90)
        assert ledger.query("status", id=claim.id)["status"] == "current"
        assert mine.MINE
        loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(*sorted(loaded - sys.stdlib_module_names - {"__mp_main__"}))
    """
    env = {"HOME": str(state), "PYTHONWARNINGS": "error"}
    agent = start_agent(site, scratch, code, env=env, **as_account(AGENT))
    assert agent.stdout.readline() == "under way\n", agent.stderr.read()
    kill_writer(site)
    print(file=agent.stdin, flush=True)
    assert agent.stdout.readline() == "done\n", agent.stderr.read()
    site.start("writer")
    assert finish(agent, "\n") == "ledger piper_ledger\n"
    assert [item["body"]["args"]["n"] for item in recorded(site, "tool")] == list(range(300))
    assert {item["uid"] for item in recorded(site)} == {AGENT}
    assert site.json("verify")["ok"]
