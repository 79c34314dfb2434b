"""How the time of `calibration` grows: N predictions beside a tenth as many, in real ledgers.

python benchmarks/calibration.py --size 1000000
"""

import argparse
import random
import statistics
import tempfile
import time
from pathlib import Path

from ledger.timestamps import SECOND, format_time
from piper_ledger import Client
from piper_ledger.access import local_views
from piper_ledger.home import Home
from piper_ledger.processes.new_home import create_home
from piper_ledger.processes.supervisor import Supervisor
from projections.scoring.queries import calibration

BATCH = 1000
PROBES = 10
EPOCH = 1_500_000_000 * SECOND
WINDOW = 600 * SECOND


def events(number, luck):
    """A prediction, the evidence that closed it, and its outcome."""
    start, probability = EPOCH + number // PROBES * WINDOW, luck.random()
    prediction, evidence = f"p-{number}", f"resolver:e-{number}"
    criterion = {"probe": f"cpu-{number % PROBES}", "aggregate": "max", "op": "<", "value": 90}
    body = {
        "text": "CPU stays under 90%",
        "probability": probability,
        "window": {"start": format_time(start), "end": format_time(start + WINDOW)},
        "criterion": criterion,
    }
    yield {"kind": "prediction", "id": prediction, "stream": f"run-{number // 20}", "body": body}
    yield {"kind": "evidence", "id": evidence, "body": {"origin": "probe", "content": []}}
    result = {"result": luck.random() < probability}
    yield {"kind": "outcome", "about": prediction, "support": [[evidence]], "body": result}


def fill(home, size):
    luck = random.Random(0)
    client = Client(home=home.directory)
    probe = {"type": "csv", "max_gap_s": 60, "path": "/cpu.csv"}
    client.append_many(
        [{"kind": "probe", "body": {"name": f"cpu-{n}", **probe}} for n in range(PROBES)]
    )
    for first in range(0, size, BATCH):
        numbers = range(first, min(size, first + BATCH))
        client.append_many([event for number in numbers for event in events(number, luck)])


def seconds(size, repeats):
    with tempfile.TemporaryDirectory(prefix="pl-") as directory:
        home = Home(Path(directory) / "home")
        create_home(home)
        with (Path(directory) / "log").open("wb") as log, Supervisor(home, log) as services:
            services.start("writer")
            fill(home, size)
        with local_views(home) as views:
            calibration(views, category="none")  # loads numpy
            times = []
            for _ in range(repeats):
                began = time.perf_counter()
                resolved = calibration(views)["resolved"]
                times.append(time.perf_counter() - began)
                assert resolved == size
    return statistics.median(times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    small, large = (seconds(n, arguments.repeats) for n in (arguments.size // 10, arguments.size))
    print(f"{arguments.size // 10:>10,} predictions  {small:7.2f} s")
    print(f"{arguments.size:>10,} predictions  {large:7.2f} s  {large / small:.1f} x (limit 12)")
