import re
from itertools import combinations

import networkx as nx
from hypothesis import given
from hypothesis import strategies as st

from piper_ledger.web.dashboard.drawings.layout import arrange

keys = st.integers(0, 9)
sizes = st.tuples(st.integers(10, 200), st.integers(10, 80))
graphs = st.tuples(st.lists(sizes, min_size=10, max_size=10), st.lists(st.tuples(keys, keys)))


@given(graphs, st.booleans())
def test_boxes_fit_apart_and_no_line_passes_through_one(graph, sideways):
    sizes, links = dict(enumerate(graph[0])), graph[1]
    layout = arrange(sizes, links, sideways=sideways)
    boxes = [(x, y, x + sizes[k][0], y + sizes[k][1]) for k, (x, y) in layout.corners.items()]
    assert all(0 <= a < c <= layout.width and 0 <= b < d <= layout.height for a, b, c, d in boxes)
    for one, other in combinations(boxes, 2):
        assert any(one[i + 2] <= other[i] or other[i + 2] <= one[i] for i in (0, 1))
    assert layout.paths.keys() == {(a, b) for a, b in links if a != b}
    for path in layout.paths.values():
        numbers = list(map(float, re.findall(r"[\d.]+", path)))
        for x, y in zip(numbers[::2], numbers[1::2], strict=True):
            assert not any(a + 0.1 < x < c - 0.1 and b + 0.1 < y < d - 0.1 for a, b, c, d in boxes)


@given(graphs)
def test_without_a_cycle_every_link_runs_down(graph):
    links = [(max(link), min(link)) for link in graph[1] if link[0] != link[1]]
    corners = arrange(dict.fromkeys(range(10), (50, 20)), links, sideways=False).corners
    directed = nx.DiGraph(links)
    directed.add_nodes_from(range(10))
    rows = sorted({y for _, y in corners.values()})
    assert [{k for k in corners if corners[k][1] == y} for y in rows] == list(
        map(set, nx.topological_generations(directed))
    )
