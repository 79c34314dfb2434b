"""Wrapping the standard library is done once in a process, so most of these start their own."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

from harness.agents import recorded, run_agent


def test_first_call_may_come_after_the_main_thread_has_ended(site, scratch):
    code = """
        import threading
        from piper_ledger import Client

        def late():
            threading.main_thread().join()
            print(Client().tool(lambda: "done")())

        threading.Thread(target=late).start()
    """
    assert run_agent(site, scratch, code) == "done\n"
    assert len(recorded(site, "tool")) == 1


def test_nothing_is_wrapped_unasked_or_while_it_is_mocked(site, scratch):
    code = """
        import subprocess, threading
        from unittest import mock
        from piper_ledger import Client

        def use(ledger):
            with ledger.run(), ledger.acting_on(), ledger.model_call("m"):
                ledger.tool(lambda: None)()

        def wrapped():
            methods = threading.Thread.start, subprocess.Popen.__init__
            return [hasattr(method, "__wrapped__") for method in methods]

        Client().evidence("df", 0.99)
        use(Client(propagate=False))
        assert wrapped() == [False, False]
        with mock.patch("subprocess.Popen"):
            use(Client())
        assert wrapped() == [True, False]
        use(Client())
        assert wrapped() == [True, True]
    """
    run_agent(site, scratch, code)


def test_chosen_environment_reaches_the_child_as_it_is(ledger):
    def seen(env):
        return subprocess.run(["/usr/bin/env"], env=env, capture_output=True, check=True).stdout

    with ledger.run():
        assert seen({"ONLY": "this"}) == b"ONLY=this\n"
        assert b"PIPER_LEDGER_RUN=" in seen(None)
        assert b"PIPER_LEDGER_RUN=" in seen({**os.environ, "MORE": "this"})
    assert b"PIPER_LEDGER_RUN=" not in seen(None)


def test_workers_that_a_run_started_do_not_stay_in_it(site, ledger):
    work = ledger.tool(name="work")(lambda: None)
    with ledger.run("early"):
        pool, executor = ThreadPool(1), ThreadPoolExecutor(1)
        pool.apply(work)
        executor.submit(work).result()
    with pool, executor:
        pool.apply(work)
        executor.submit(work).result()
    assert [call.get("stream") for call in recorded(site, "tool")] == ["early"] * 2 + [None] * 2
