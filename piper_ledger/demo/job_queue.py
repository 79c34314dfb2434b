"""The demo's service: a job queue whose worker stands still while a lock file is in its way.

It writes its backlog to a CSV file ten times a second, and ends when its input is closed.
"""

import itertools
import select
import sys
from datetime import UTC, datetime
from pathlib import Path

JOBS = "jobs"
LOCK = "worker.lock"
TELEMETRY = "backlog.csv"
STATUS_PAGE = "status.json"

_TICK_S = 0.1


def serve(directory: Path) -> None:
    jobs = directory / JOBS
    with (directory / TELEMETRY).open("w", buffering=1) as telemetry:
        telemetry.write("time,backlog\n")
        for number in itertools.count():
            (jobs / f"job-{number}").touch()
            if not (directory / LOCK).exists():
                for job in list(jobs.iterdir()):
                    job.unlink()
            telemetry.write(f"{datetime.now(UTC).isoformat()},{len(list(jobs.iterdir()))}\n")
            if select.select([sys.stdin], [], [], _TICK_S)[0]:
                return


def break_it(directory: Path) -> None:
    """What a crash left behind: a lock, waiting jobs, and a status page from an earlier fault."""
    (directory / JOBS).mkdir(parents=True)
    for number in range(20):
        (directory / JOBS / f"old-{number}").touch()
    (directory / LOCK).write_text("held by a worker that has since died\n")
    (directory / STATUS_PAGE).write_text('{"worker": "stopped", "disk_used": 0.99}\n')
    (directory / "cache").write_bytes(bytes(4096))


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
