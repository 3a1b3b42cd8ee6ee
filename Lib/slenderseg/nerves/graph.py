"""Join lines into fibres, and tell crossings from branch points. Points are (row, column)."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from slenderseg.cartilage import curves
from slenderseg.nerves.skeleton import Arm, Edge, arms_at_nodes, edges_of

_SMOOTHING_PX = 3.0
_LONGEST_SHARED_PX = 30
_SAME_JUNCTION_PX = 5
_CROSSING_TURN = 0.62
_SHARPEST_TURN = 2.2
_BRIGHTNESS_WEIGHT = 1.5


@dataclass(frozen=True)
class Graph:
    fibres: list[np.ndarray]
    """Smoothed, with points about a pixel apart. A branch starts on its parent."""
    branch_points: np.ndarray
    branch_parents: list[int]
    """For each branch point, the fibre that goes on through it."""


def graph_of(mask: np.ndarray, contrast: np.ndarray) -> Graph:
    """At a branch point, a fibre goes on along the straighter and brighter limb."""
    edges = edges_of(mask)
    hubs = {node: arms for node, arms in arms_at_nodes(edges).items() if len(arms) > 2}
    links: dict[Arm, Arm] = {}
    inner = _merge_hubs(edges, hubs, links)
    branches = []
    for arms in hubs.values():
        if len(arms) == 4 and (pairs := _crossing(arms[:1], arms[1:])):
            _link(links, pairs)
        elif len(arms) > 1:
            through = _through(arms, contrast)
            _link(links, [through] * (_turn(*through) < _SHARPEST_TURN))
            if len(arms) > 2:
                branches.append((np.mean([edge.from_end(end)[0] for edge, end in arms], axis=0), through))
    fibres, owners = _followed([edge for edge in edges if edge not in inner], links)
    points = np.array([point for point, _ in branches]).reshape(-1, 2)
    return Graph(fibres, points, [owners[pair[0][0]] for _, pair in branches])


def _merge_hubs(edges: list[Edge], hubs: dict[int, list[Arm]], links: dict[Arm, Arm]) -> set[Edge]:
    """Thinning parts a crossing into two junctions and a line between. Gives the lines that were no more than that."""
    inner = set()
    for edge in sorted(edges, key=lambda edge: len(edge.points)):
        first, second = edge.nodes
        if len(edge.points) > _LONGEST_SHARED_PX or first == second or first not in hubs or second not in hubs:
            continue
        here, there = ([arm for arm in hubs[node] if arm[0] is not edge] for node in edge.nodes)
        if len(here) == len(there) == 2 and (pairs := _crossing(here, there)):
            _link(links, pairs)
            del hubs[first], hubs[second]
            inner.add(edge)
        elif len(edge.points) <= _SAME_JUNCTION_PX:
            hubs[first] = here + there
            del hubs[second]
            inner.add(edge)
    return inner


def _crossing(here: list[Arm], there: list[Arm]) -> list[tuple[Arm, Arm]] | None:
    """Two pairs among four arms, if each runs nearly straight from `here` to `there`."""
    first, *rest = here + there
    options = [[(first, other), (*(arm for arm in rest if arm != other),)] for other in rest]
    best = min(options, key=lambda pairs: sum(_turn(*pair) for pair in pairs))
    is_across = best[0][1] in there and all(_turn(*pair) < _CROSSING_TURN for pair in best)
    return [(pair[0], pair[1]) for pair in best] if is_across else None


def _turn(first: Arm, second: Arm) -> float:
    """In radians: from one arm's course onto the step between them, and from that onto the other's."""
    (near, far), (other_near, other_far) = (edge.courses[end] for edge, end in (first, second))
    steps = near - far, other_near - near, other_far - other_near
    return sum(abs(math.atan2((turn := b * a.conjugate()).imag, turn.real)) for a, b in (steps[:2], steps[1:]))


def _through(arms: list[Arm], contrast: np.ndarray) -> tuple[Arm, Arm]:
    """The two arms that are one fibre."""
    brightness = {}
    for edge, end in arms:
        values = contrast[tuple(edge.from_end(end)[2:50].astype(int).T)]
        brightness[edge, end] = math.log(max(values.sum() / max(len(values), 1), 0.05))
    return min(
        combinations(arms, 2), key=lambda pair: _turn(*pair) - _BRIGHTNESS_WEIGHT * min(brightness[a] for a in pair)
    )


def _link(links: dict[Arm, Arm], pairs: list[tuple[Arm, Arm]]) -> None:
    for first, second in pairs:
        links[first], links[second] = second, first


def _followed(edges: list[Edge], links: dict[Arm, Arm]) -> tuple[list[np.ndarray], dict[Edge, int]]:
    fibres: list[np.ndarray] = []
    owners: dict[Edge, int] = {}
    starts = [(edge, end) for edge in edges for end in (0, 1)]
    # Free ends come first; what is left then runs in a ring.
    for start in sorted(starts, key=lambda arm: arm in links):
        parts, arm = list[np.ndarray](), start
        while arm[0] not in owners:
            owners[arm[0]], far = len(fibres), (arm[0], 1 - arm[1])
            points = arm[0].from_end(arm[1])
            trim = min(2, (len(points) - 1) // 2)
            parts.append(points[trim * bool(parts) : len(points) - trim * (far in links)])
            arm = links.get(far, far)
        if parts:
            line = curves.every(np.concatenate(parts), 1.0)
            fibres.append(curves.every(curves.smoothed(line, _SMOOTHING_PX), 1.0))
    return fibres, owners
