import json
import os
import subprocess
import sys

from harness.services import run_command


def test_the_demo_plays_the_whole_loop_and_fills_the_report(scratch):
    line = [sys.executable, "-m", "piper_ledger", "demo", "--keep", "--json"]
    environment = {**os.environ, "TMPDIR": str(scratch)}
    played = subprocess.run(line, env=environment, capture_output=True, text=True)
    assert played.returncode == 0, played.stderr
    result = json.loads(played.stdout)

    assert result["claims"] == {"disk-is-full": "stale", "worker-is-stuck": "current"}
    assert result["predictions"]["cache-helps"] is False
    assert result["predictions"]["no-flood"] is True
    assert "$ piper-ledger retract status-page" in played.stderr
    assert "does not match its digest" in played.stderr

    assert run_command("verify", "--home", result["home"]).status == 0
    report = json.loads(run_command("report", "--json", "--home", result["home"]).out)
    assert [line["name"] for line in report["lines"] if not line["figures"]] == [
        "bench",
        "experiments",
    ]
