import pytest

from harness.postgres import PASSWORD
from harness.services import run_command


@pytest.mark.parametrize(
    ("dsn", "status"),
    [
        ("postgresql://owner:{secret}@{socket}/none", 3),
        ("postgresql://owner:{secret}@{socket}%2Fmissing/postgres", 3),
        ("host={directory} user=owner password={secret}-wrong", 3),
        ("postgresql://owner:a@{secret}@{socket}/postgres", 2),
        ("postgresql://owner:1/{secret}@{socket}/postgres", 2),
        ("postgresql://owner:{secret}/a@{socket}/postgres", 2),
        ("postgresql://owner:{secret}%zz@{socket}/postgres", 2),
        ("mysql://owner:{secret}@{socket}/postgres", 2),
        ("host={directory} password=a {secret}", 2),
        ("host={directory} user= password={secret}", 2),
        ("", 2),
    ],
)
def test_no_error_shows_the_password(postgres, history, dsn, status):
    socket = str(postgres.directory).replace("/", "%2F")
    dsn = dsn.format(secret=PASSWORD, socket=socket, directory=postgres.directory)
    for words in (["mirror"], ["log", "--fleet"], ["verify", "--json", "--fleet"]):
        result = run_command(*words, dsn, "--home", history.home.directory)
        assert result.status == status, result
        assert PASSWORD not in result.out + result.err


def test_a_misplaced_dsn_does_not_show_its_password(postgres):
    unquoted = ["mirror", f"host={postgres.directory}", f"password={PASSWORD}"]
    for words in (unquoted, ["log", f"postgresql://owner:{PASSWORD}@/fleet"]):
        result = run_command(*words)
        assert result.status == 2
        assert "***" in result.err
        assert PASSWORD not in result.err


def test_a_database_that_cannot_hold_the_records_is_named(postgres, history):
    dsn = postgres.dsn(postgres.create_database(options="ENCODING LATIN1"))
    assert "encoding is LATIN1" in run_command("mirror", dsn, "--home", history.home.directory).err


def test_a_newer_schema_is_left_alone(fleet, history):
    fleet.enroll(history)
    fleet.sql("UPDATE piper_fleet.schema_version SET version = 99")
    assert "newer release" in fleet.mirror(history, status=2)["error"]["message"]
    assert "newer release" in fleet.ask("log", status=2)["error"]["message"]
