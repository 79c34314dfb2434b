from piper_ledger.upkeep.routine import is_due, look_after, routine


def test_a_task_that_went_badly_is_due_again_sooner():
    def due(result, after_s):
        latest = {"time": "1970-01-01T00:00:00Z", "body": {"result": result}}
        return is_due(latest, 3600, after_s * 10**6)

    assert [due("ok", 3599), due("ok", 3600)] == [False, True]
    assert [due("failed", 599), due("refused", 600)] == [False, True]


def test_what_is_not_due_is_not_done_again_after_a_restart(site):
    (site.directory / "copies").mkdir()
    site.configure("[upkeep]\nbackup_directory = 'copies'")
    for _ in range(3):
        look_after(site.home, site.access("resolver"), routine(site.home))
    (backup,) = (site.directory / "copies").iterdir()
    assert site.json("verify", "--copy", backup)["ok"]
    assert site.json("log", "--kind", "upkeep")["total"] == 2


def test_a_missing_directory_is_a_problem_and_only_its_own_old_backups_are_removed(site):
    site.configure("[upkeep]\nbackup_directory = 'copies'\nkeep_backups = 2")
    assert "Is it mounted?" in site.json("upkeep", "--now", status=1)["items"][1]["message"]
    assert site.json("inbox")["by_type"] == {"backup": 1}
    (site.directory / "copies" / "ledger-by-hand").mkdir(parents=True)
    for _ in range(3):
        site.json("upkeep", "--now")
    made = [item["body"]["path"] for item in site.json("log", "--kind", "copy")["items"]]
    kept = {str(path) for path in (site.directory / "copies").iterdir()}
    assert kept == {*made[:2], str(site.directory / "copies" / "ledger-by-hand")}
    assert site.json("inbox")["total"] == 0
