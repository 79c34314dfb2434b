"""Placing a directed graph in layers, so that no two boxes overlap and no line crosses a box."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

Size = tuple[float, float]
Link = tuple[Hashable, Hashable]

_BETWEEN_LAYERS = 26
_WITHIN_LAYER = 14
_MARGIN = 6
_SWEEPS = 4


class Layout(NamedTuple):
    width: float
    height: float
    corners: dict[Hashable, tuple[float, float]]
    # SVG path data for each link, from its first box to its second.
    paths: dict[Link, str]


def arrange(sizes: Mapping[Hashable, Size], links: Sequence[Link], *, sideways: bool) -> Layout:
    """Links run downwards, or with `sideways` to the right. One that closes a cycle runs back."""

    def turned(pair: Size) -> Size:
        return (pair[1], pair[0]) if sideways else pair

    links = [link for link in dict.fromkeys(links) if link[0] != link[1]]
    ranks = _ranks(list(sizes), links)
    extents = {key: turned(size) for key, size in sizes.items()}
    routes = {link: _route(link, ranks) for link in links}
    layers: list[list[Hashable]] = [[] for _ in range(max(ranks.values(), default=-1) + 1)]
    for key, rank in ranks.items():
        layers[rank].append(key)
        extents.setdefault(key, (0, 0))
    across = _spread(layers, list(routes.values()), {k: size[0] for k, size in extents.items()})

    depths = [max(extents[key][1] for key in layer) for layer in layers]
    starts = [float(_MARGIN)]
    for depth in depths:
        starts.append(starts[-1] + depth + _BETWEEN_LAYERS)
    along = {key: starts[rank] + depths[rank] / 2 for key, rank in ranks.items()}

    def point(key: Hashable, offset: float) -> str:
        return "{:.1f} {:.1f}".format(*turned((across[key], along[key] + offset)))

    def path(route: list[Hashable]) -> str:
        way = 1 if ranks[route[0]] < ranks[route[-1]] else -1
        data = f"M{point(route[0], way * extents[route[0]][1] / 2)}"
        for here, there in pairwise(route):
            out, into = way * depths[ranks[here]] / 2, -way * depths[ranks[there]] / 2
            bend = way * _BETWEEN_LAYERS / 2
            data += f"L{point(here, out)}C{point(here, out + bend)} {point(there, into - bend)} "
            data += point(there, into)
        # A last step of no length would leave an arrowhead with no direction.
        end = point(route[-1], -way * extents[route[-1]][1] / 2)
        return data if data.endswith(f" {end}") else f"{data}L{end}"

    breadth = max((across[key] + extents[key][0] / 2 for key in ranks), default=0) + _MARGIN
    corners = {
        key: turned((across[key] - extents[key][0] / 2, along[key] - extents[key][1] / 2))
        for key in sizes
    }
    width, height = turned((breadth, max(0, starts[-1] - _BETWEEN_LAYERS) + _MARGIN))
    return Layout(width, height, corners, {link: path(route) for link, route in routes.items()})


def _ranks(keys: list[Hashable], links: Sequence[Link]) -> dict[Hashable, int]:
    """The longest path to each box, with every cycle broken at its earliest box."""
    onward: dict[Hashable, list[Hashable]] = defaultdict(list)
    waiting = dict.fromkeys(keys, 0)
    for start, end in links:
        onward[start].append(end)
        waiting[end] += 1
    ranks = dict.fromkeys(keys, 0)
    while waiting:
        key = next((key for key, count in waiting.items() if not count), next(iter(waiting)))
        del waiting[key]
        for end in onward[key]:
            if end in waiting:
                waiting[end] -= 1
                ranks[end] = max(ranks[end], ranks[key] + 1)
        for start, end in links:
            if end == key and start in waiting:
                ranks[start] = max(ranks[start], ranks[key] + 1)
    return ranks


def _route(link: Link, ranks: dict[Hashable, int]) -> list[Hashable]:
    """The link's boxes, and between them a place of its own in each layer that it passes."""
    first, last = ranks[link[0]], ranks[link[1]]
    step = 1 if first < last else -1
    places: dict[Hashable, int] = {(link, rank): rank for rank in range(first + step, last, step)}
    ranks.update(places)
    return [link[0], *places, link[1]]


def _spread(
    layers: list[list[Hashable]], routes: list[list[Hashable]], widths: Mapping[Hashable, float]
) -> dict[Hashable, float]:
    """Each box's middle: near the mean of its neighbours', sweeping down and up in turn."""
    neighbours: dict[Hashable, list[Hashable]] = defaultdict(list)
    for one, other in (pair for route in routes for pair in pairwise(route)):
        neighbours[one].append(other)
        neighbours[other].append(one)
    middles: dict[Hashable, float] = {}
    for layer in layers:
        middles |= _packed(dict.fromkeys(layer, 0.0), widths)
    for sweep in range(_SWEEPS):
        for settled, layer in pairwise(layers[:: -1 if sweep % 2 else 1]):
            fixed = set(settled)
            wanted = {
                key: fmean([middles[n] for n in neighbours[key] if n in fixed] or [middles[key]])
                for key in layer
            }
            layer.sort(key=wanted.__getitem__)
            middles |= _packed({key: wanted[key] for key in layer}, widths)
    edge = min((middle - widths[key] / 2 for key, middle in middles.items()), default=0)
    return {key: middle - edge + _MARGIN for key, middle in middles.items()}


def _packed(
    wanted: Mapping[Hashable, float], widths: Mapping[Hashable, float]
) -> dict[Hashable, float]:
    """The nearest places that keep the order and leave room, by pooling adjacent violators."""
    offsets, used = {}, 0.0
    for key in wanted:
        offsets[key] = used + widths[key] / 2
        used += widths[key] + _WITHIN_LAYER
    pools: list[list[float]] = []
    for key in wanted:
        pools.append([wanted[key] - offsets[key]])
        while len(pools) > 1 and fmean(pools[-2]) > fmean(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    shifts = [shift for pool in pools for shift in [fmean(pool)] * len(pool)]
    return {key: offsets[key] + shift for key, shift in zip(wanted, shifts, strict=True)}
