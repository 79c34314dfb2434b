"""Every page of the dashboard on a large ledger, beside the same page on a thousand records.

python benchmarks/dashboard.py --size 1000000

Both ledgers are incidents of 50 records, so streams, claims, relations, predictions and
retractions all grow with the size. Each has one sweep, one bench run and one self-model. A time is
from the request to the page's last byte, on the port of a real `serve`, just after an append.

"afresh" works every query out, as the first visit to a page does. "again" is a visit just after
that, which on a large ledger is shown the kept summaries. It may not overlap their renewal.
"""

import argparse
import http.client
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from ledger.timestamps import SECOND, format_time, now
from piper_ledger import Client
from piper_ledger.home import Home
from piper_ledger.processes.new_home import create_home
from piper_ledger.processes.supervisor import Supervisor, command_line

SMALL = 1000
LIMIT = 3
PER_INCIDENT = 50
PER_BATCH = 40
TOKEN = os.urandom(16).hex()


def incident(n, luck, start):
    def event(kind, name, body, **fields):
        return {"kind": kind, "id": f"{name}-{n}", "stream": f"run-{n}", "body": body, **fields}

    for step in range(42):
        call = {"tool": f"tool{step % 7}", "status": "ok", "result": f"checked host{n} again"}
        yield event("tool", f"t{step}", call, parents=[f"t{step - 1}-{n}"] if step else [])
    yield event("evidence", "e", {"origin": f"df:{n}", "content": {"used": luck.random()}})
    relation = {"subject": f"fault {n % 200}", "type": "causes", "object": f"symptom {n % 20}"}
    yield event("claim", "r", {"relation": relation, "confidence": 0.7}, support=[[f"e-{n}"]])
    support = [[f"r-{n}", f"t3-{n}"], [f"e-{n}"]]
    yield event("claim", "c", {"text": "The disk filled"}, support=support, parents=[f"t41-{n}"])
    yield event("tool", "fix", {"tool": "restart", "status": "ok"}, support=[[f"c-{n}"]])
    chance, times = luck.random(), [format_time(start + n + i * SECOND) for i in range(31)]
    terms = {
        "text": "CPU stays under 90%",
        "probability": chance,
        "window": {"start": times[0], "end": times[-1]},
        "criterion": {"probe": "cpu", "aggregate": "max", "op": "<", "value": 90},
    }
    yield event("prediction", "p", terms)
    samples = {"samples": [[time, luck.randrange(100)] for time in times[1:]]}
    yield event("evidence", "resolver:s", {"origin": "probe:cpu", "content": samples})
    result = {"result": luck.random() < chance}
    yield event("outcome", "resolver:o", result, about=f"p-{n}", support=[[f"resolver:s-{n}"]])
    if n % 20 == 0:
        yield event("retraction", "x", {"reason": "Misread"}, about=f"e-{n}")
    else:
        yield event("message", "m", {"role": "assistant", "text": "Done"})


def replay(request):
    return {"score": random.Random(request["seed"]).random()}


def fill(home, client, incidents):
    luck, start = random.Random(0), now() - 3600 * SECOND
    probe = {"name": "cpu", "type": "csv", "max_gap_s": 60, "path": "/cpu.csv"}
    client.append({"kind": "probe", "body": probe})
    for first in range(0, incidents, PER_BATCH):
        numbers = range(first, min(incidents, first + PER_BATCH))
        client.append_many([event for n in numbers for event in incident(n, luck, start)])


def study(home):
    for words in (
        "sweep run-1 --runner dashboard:replay --reps 2 --budget 8",
        "bench run --control see-for-do --candidate exact --worlds 5",
        'self set priorities safety {"weight":0.8} --reason benchmark',
    ):
        line = command_line(home, *words.split())
        subprocess.run(line, cwd=Path(__file__).parent, check=True, capture_output=True)


@contextmanager
def serving(size):
    """The ledger's client, its port, and the address of each page."""
    with tempfile.TemporaryDirectory(prefix="pl-") as directory:
        home, path = Home(Path(directory) / "home"), Path(directory) / "log"
        create_home(home)
        incidents = size // PER_INCIDENT
        with (
            path.open("wb") as log,
            Supervisor(home, log) as services,
            Client(home=home.directory) as client,
        ):
            services.start("writer")
            fill(home, client, incidents)
            services.start("serve", "--port", "0")
            while client.query("log", limit=0)["behind"]:
                pass
            study(home)
            wait_until_idle(services.children["serve"].pid)
            port = int(re.search(r"127\.0\.0\.1:(\d+)", path.read_text())[1])
            sweep = client.query("experiments")["items"][0]["id"]
            yield client, port, services.children["serve"].pid, pages(incidents // 2, sweep)


def pages(n, sweep):
    plain = "incidents timeline stale relations predictions calibration report experiments bench"
    return {
        "overview": "/?",
        **{name: f"/{name}?" for name in (*plain.split(), "self")},
        "one incident": f"/timeline?stream=run-{n}",
        "one incident, as of": f"/timeline?stream=run-{n}&as_of=c-{n}",
        "search, rare word": f"/timeline?q=host{n}",
        "search, common word": "/timeline?q=checked",
        "event": f"/event?id=c-{n}",
        "proof": f"/proof?id=c-{n}",
        "prediction": f"/prediction?id=p-{n}",
        "experiment": f"/experiment?id={sweep}",
    }


def wait_until_idle(pid):
    """So that one page is not charged for indexing, or for renewing another page's summaries."""
    used = None
    while used != (used := Path(f"/proc/{pid}/stat").read_text().split()[13:15]):
        time.sleep(0.1)


def seconds(client, port, address, repeats):
    times = []
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        for _ in range(repeats):
            client.message("assistant", "Still working")
            began = time.perf_counter()
            connection.request("GET", address, headers={"Authorization": f"Bearer {TOKEN}"})
            response = connection.getresponse()
            response.read()
            times.append(time.perf_counter() - began)
            assert response.status == 200, address
    return statistics.median(times)


def measure(size, repeats):
    found = {}
    with serving(size) as (client, port, pid, addresses):
        for name, address in addresses.items():
            seconds(client, port, address, 1)  # loads modules and templates
            afresh = seconds(client, port, f"{address}&fresh=1", 3)
            found[name] = afresh, seconds(client, port, address, repeats)
            wait_until_idle(pid)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=15)
    arguments = parser.parse_args()
    os.environ["PIPER_LEDGER_TOKEN"] = TOKEN
    small, large = (measure(size, arguments.repeats) for size in (SMALL, arguments.size))
    print(f"ms at {SMALL:,} and at {arguments.size:,} records. * is over {LIMIT} times.")
    print(f"{'':22}{'afresh':>28}{'again':>28}")
    over = 0
    for name in small:
        cells = ""
        for few, many in zip(small[name], large[name], strict=True):
            mark = "*" if many > LIMIT * few else " "
            cells += f"{1000 * few:9.1f}{1000 * many:10.1f}{many / few:7.1f}x{mark}"
            over += mark == "*"
        print(f"{name:22}{cells}")
    sys.exit(1 if over else 0)
