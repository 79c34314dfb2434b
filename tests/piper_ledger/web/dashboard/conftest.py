import pytest

from harness.browsers import Tab, chromium, served_site


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def served():
    with served_site() as site:
        yield site


@pytest.fixture(scope="module")
def ledger(served):
    with served.client(source="worker") as client:
        yield client


@pytest.fixture(scope="module")
def tab(browser, served):
    return Tab(browser, served.link)
