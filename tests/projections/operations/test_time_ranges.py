from projections import catalog

# Walks from one event, lists of what is in force now, and lookups that have no command.
TIMELESS = {
    *("chain", "descendants", "why", "paths", "replays", "probes"),
    *("versions_tested", "suite_results", "self_quotations", "self_reflections"),
}


def test_every_list_takes_since_and_until():
    lists = [query for query in catalog.queries() if "limit" in query.parameters]
    lacking = {query.name for query in lists if not {"since", "until"} <= query.parameters.keys()}
    assert lacking <= TIMELESS
