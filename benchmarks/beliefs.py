"""The views: a rebuild, single reads at two sizes, and the stale queue beside a recursive walk.

python benchmarks/beliefs.py --size 1000000 --dependents 100000
"""

import argparse
import statistics
import tempfile
import time
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from stores import tool_event

from ledger.storage.reader import Reader
from piper_ledger import Client
from piper_ledger.home import Home
from piper_ledger.processes.new_home import create_home
from piper_ledger.processes.supervisor import Supervisor
from projections import catalog
from projections.runner import Runner, snapshot

READS = {
    "show": ("show", {"id": "c9"}),
    "status": ("status", {"id": "c9"}),
    "chain": ("chain", {"id": "c9"}),
    "log": ("log", {}),
    "log --kind": ("log", {"kind": "tool"}),
}
SHAPES = {
    "fan-out": lambda n: -1,
    "tree": lambda n: n // 10 - 1,
    "chain": lambda n: n - 1,
}
WALK = """
    WITH RECURSIVE reached (seq) AS (
        SELECT seq FROM events WHERE id = 'source'
        UNION SELECT target FROM reached JOIN reasons ON premise = seq)
    SELECT count(*) FROM reached"""


def beliefs(count, premise_of):
    yield {"kind": "evidence", "id": "source", "body": {"origin": "sensor", "content": 1}}
    for n in range(count):
        premise = ["source" if premise_of(n) < 0 else f"c{premise_of(n)}"]
        links = {"support": [premise], "parents": premise}
        yield {"kind": "claim", "id": f"c{n}", **links, "body": {"text": f"Conclusion {n}"}}


@contextmanager
def ledger_of(*parts):
    """A real ledger with these events: a client of its writer, and a runner of its views."""
    with tempfile.TemporaryDirectory(prefix="pl-") as directory:
        home = Home(Path(directory) / "home")
        create_home(home)
        with (Path(directory) / "log").open("wb") as log, Supervisor(home, log) as services:
            services.start("writer")
            client = Client(home=home.directory)
            for events in parts:
                while batch := list(islice(events, 1000)):
                    client.append_many(batch)
            with (
                Reader.open(home.path("ledger")) as ledger,
                Runner(ledger, home.path("views")) as runner,
            ):
                yield client, runner


def seconds(work, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def ask(runner, name, parameters):
    with snapshot(runner.db, runner.ledger) as views:
        return catalog.query(name).answer(views, parameters, views.position)


def reads(size):
    with ledger_of(beliefs(10, SHAPES["chain"]), map(tool_event, range(size))) as (_, runner):
        applied, indexed = seconds(runner.catch_up), seconds(runner.drain)
        print(
            f"rebuild of {size:,} tool events: {size / applied:,.0f}/s until queries are answered, "
            f"{size / (applied + indexed):,.0f}/s with the text index"
        )
        return {
            title: seconds(lambda q=query: ask(runner, *q), 200) for title, query in READS.items()
        }


def retraction(title, count):
    with ledger_of(beliefs(count, SHAPES[title])) as (client, runner):
        runner.catch_up()
        runner.drain()
        walk = seconds(lambda: runner.db.execute(WALK).fetchall(), 3)
        about = "source"
        for action in ("retract", "undo"):
            about = client.retract(about, "measured").id
            runner.catch_up()
            drained = seconds(runner.drain)
            print(
                f"{action}, {title} of {count:,}: {drained:.2f} s, {drained / walk:.1f} x the walk"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=1_000_000)
    parser.add_argument("--dependents", type=int, default=100_000)
    arguments = parser.parse_args()
    small, large = reads(arguments.size // 100), reads(arguments.size)
    for title in READS:
        ratio = large[title] / small[title]
        print(f"{title}: {large[title] * 1000:.2f} ms, {ratio:.2f} x its time at a hundredth")
    for title in SHAPES:
        retraction(title, arguments.dependents)


if __name__ == "__main__":
    main()
