"""docs/agents.md, run as a reader would run it."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness.agents import recorded

PAGE = (Path(__file__).parents[3] / "docs" / "agents.md").read_text()
FILES = dict(re.findall(r'^```\w+ title="(.+?)"\n(.*?)^```', PAGE, re.M | re.S))
SESSIONS = re.findall(r"^```console\n(.*?)^```", PAGE, re.M | re.S)


@pytest.fixture
def shell(site, tmp_path):
    site.start("serve")
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "PIPER_LEDGER_HOME": str(site.directory)}

    def run(command, input=""):
        options = {"cwd": tmp_path, "env": env, "capture_output": True, "text": True}
        done = subprocess.run(command, shell=True, input=input, **options)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


def test_examples_print_what_the_page_says(site, shell):
    for session in SESSIONS:
        for command, output in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", session, re.M):
            assert shell(command) == output
    sources = {event["source"] for event in recorded(site)}
    assert sources == {"piper:worker", "piper:pinger", "assistant", "claude-code", "helpdesk"}


def test_settings_on_the_page_record_each_hook(site, shell):
    for name, (matcher,) in json.loads(FILES[".claude/settings.json"])["hooks"].items():
        shell(
            matcher["hooks"][0]["command"], json.dumps({"hook_event_name": name, "tool_name": "x"})
        )
    assert [event["body"].get("status") for event in recorded(site)] == [None, "ok", "error"]
