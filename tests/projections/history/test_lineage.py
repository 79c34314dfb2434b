import random

import networkx as nx
import pytest

from harness.accounts import OTHER_AGENT
from harness.beliefs import claim, ids


def test_a_late_parent_is_missing_until_it_arrives_and_is_then_shown_as_late(history):
    claim(history, "child", parents=["parent", "elsewhere#x"])
    assert history.ask("chain", id="child")["missing"] == ["parent", "elsewhere#x"]
    claim(history, "parent")
    walk = history.ask("chain", id="child")
    assert (ids(walk), walk["missing"]) == (["parent", "child"], ["elsewhere#x"])
    assert walk["links"] == [{"parent": "parent", "child": "child", "late": True}]
    assert ids(history.ask("chain", id="child", as_of="child")) == ["child"]


def test_this_ledgers_own_origin_names_a_local_parent(history):
    origin = history.ask("show", id="ledger:genesis")["body"]["origin"]
    claim(history, "child", parents=[f"{origin}#{claim(history, 'parent')}"])
    assert ids(history.ask("chain", id="child")) == ["parent", "child"]
    assert ids(history.ask("descendants", id="parent")) == ["child"]


def test_a_walk_is_truncated_only_when_something_was_left_out(history):
    for n in range(4):
        claim(history, f"c{n}", parents=[f"c{n - 1}"] * bool(n))
    for bound in ("max_depth", "limit"):
        for size in (2, 3):
            up = history.ask("chain", id="c3", **{bound: size})
            down = history.ask("descendants", id="c0", **{bound: size})
            assert (len(up["items"]), len(down["items"])) == (size + 1, size)
            assert up["truncated"] == down["truncated"] == (size == 2)


def test_no_account_can_add_parents_to_anothers_action(history):
    history.add("tool", {"tool": "rm", "status": "ok"}, id="act")
    history.add("marker", {}, by=OTHER_AGENT, about="act", parents=[claim(history, "blame")])
    assert ids(history.ask("chain", id="act")) == ["act"]


@pytest.mark.parametrize("seed", range(12))
def test_walks_agree_with_networkx_through_diamonds_and_cycles(history, seed):
    rng = random.Random(seed)
    names = [f"n{n}" for n in range(12)]
    graph = nx.DiGraph()
    graph.add_nodes_from(names)
    graph.add_edges_from(sorted(rng.sample(names, 2)) for _ in range(18))
    graph.add_edges_from((rng.choice(names), rng.choice(names)) for _ in range(seed % 4))
    for name in rng.sample(names, len(names)):
        claim(history, name, parents=list(graph.predecessors(name)))
    for name in names:
        up, down = history.ask("chain", id=name), history.ask("descendants", id=name)
        order = ids(up)
        assert (sorted(order[:-1]), order[-1]) == (sorted(nx.ancestors(graph, name)), name)
        for parent, child in graph.subgraph(order).edges:
            assert order.index(parent) < order.index(child) or nx.has_path(graph, child, parent)
        assert sorted(ids(down)) == sorted(nx.descendants(graph, name))
        depths = [nx.shortest_path_length(graph, name, other) for other in ids(down)]
        assert depths == sorted(depths)
        for walk in (up, down):
            part = graph.subgraph([name, *ids(walk)])
            assert walk["truncated"] != nx.is_directed_acyclic_graph(part)
            assert {(link["parent"], link["child"]) for link in walk["links"]} == set(part.edges)
