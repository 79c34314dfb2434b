import pytest


@pytest.fixture
def ledger(site):
    with site.client(source="test") as client:
        yield client


@pytest.fixture
def absent(new_site):
    """A client whose writer has not been started."""
    with new_site.client(spool=True) as client:
        yield client
