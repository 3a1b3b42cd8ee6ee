"""A mask as lines between junctions, without spurs and with small gaps bridged. Points are (row, column)."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.spatial import cKDTree

from slenderseg.cartilage import curves
from slenderseg.nerves.thinning import thinned

_SPUR_PX = 9
_SHORTEST_PIECE_PX = 24
_LONGEST_GAP_PX = 16
_LONGEST_SIDE_GAP_PX = 8
_EIGHT = np.ones((3, 3))


@dataclass(eq=False)
class Edge:
    nodes: tuple[int, int]
    points: np.ndarray

    def from_end(self, end: int) -> np.ndarray:
        return self.points[::-1] if end else self.points

    @cached_property
    def courses(self) -> list[tuple[complex, complex]]:
        """From each end, two points along it that are clear of the junction, which bends it."""
        courses = []
        for points in (self.from_end(end)[:22] for end in (0, 1)):
            near, far = points[len(points) // 8 : (len(points) + 1) // 2], points[len(points) // 2 :]
            courses.append((complex(*near.mean(axis=0)), complex(*far.mean(axis=0))))
        return courses


Arm = tuple[Edge, int]
"""An edge, and which of its two ends is meant."""


def arms_at_nodes(edges: list[Edge]) -> dict[int, list[Arm]]:
    arms = defaultdict(list)
    for edge in edges:
        for end, node in enumerate(edge.nodes):
            arms[node].append((edge, end))
    return arms


def edges_of(mask: np.ndarray) -> list[Edge]:
    # A pinhole would thin to a loop with two junctions.
    holes, _ = ndimage.label(~mask)
    mask = mask | (np.bincount(holes.ravel()) < 12)[holes]
    edges = _without_spurs(_traced(thinned(mask)))
    bridges = Image.new("1", mask.shape[::-1])
    draw = ImageDraw.Draw(bridges)
    for gap in _gaps(edges):
        draw.line(gap[:, ::-1].ravel().tolist(), 1, 2)
    lines = thinned(mask | np.asarray(bridges))
    pieces, _ = ndimage.label(lines, _EIGHT)
    lines[lines] = (np.bincount(pieces[lines], minlength=1) >= _SHORTEST_PIECE_PX)[pieces[lines]]
    return _without_spurs(_traced(lines))


def _traced(lines: np.ndarray) -> list[Edge]:
    padded = np.pad(lines, 1)
    flat, width, places = padded.ravel(), padded.shape[1], np.flatnonzero(padded)
    neighbours: dict[int, list[int]] = {place: [] for place in places.tolist()}
    for down, across in ((0, 1), (width, 0), (width, 1), (width, -1)):
        linked = flat[places + down + across]
        if down and across:
            # A diagonal beside a corner would make a triangle.
            linked = linked & ~flat[places + down] & ~flat[places + across]
        for place in places[linked].tolist():
            neighbours[place].append(place + down + across)
            neighbours[place + down + across].append(place)
    nodes = {place for place, around in neighbours.items() if len(around) != 2}
    edges = []
    # Starting anywhere but at a node is left for closed loops.
    for start in [*sorted(nodes), *neighbours]:
        while neighbours[start]:
            path = [start]
            while len(path) == 1 or (path[-1] not in nodes and path[-1] != start):
                path.append(neighbours[path[-1]].pop())
                neighbours[path[-1]].remove(path[-2])
            edges.append(Edge((start, path[-1]), np.stack(np.divmod(path, width), axis=1) - 1.0))
    return edges


def _without_spurs(edges: list[Edge]) -> list[Edge]:
    arms, spurs = arms_at_nodes(edges), set()
    for edge in sorted(edges, key=lambda edge: len(edge.points)):
        fewer, more = sorted(len(arms[node]) for node in edge.nodes)
        is_knot = edge.nodes[0] == edge.nodes[1] and len(edge.points) < 2 * _SPUR_PX
        if is_knot or (fewer == 1 and more > 2 and len(edge.points) < _SPUR_PX):
            spurs.add(edge)
            for node in edge.nodes:
                arms[node] = [arm for arm in arms[node] if arm[0] is not edge]
    kept = dict.fromkeys(edge for edge in edges if edge not in spurs)
    for node in list(arms):
        if len(arms[node]) == 2 and arms[node][0][0] is not arms[node][1][0]:
            (first, first_end), (second, second_end) = arms.pop(node)
            points = np.vstack([first.from_end(1 - first_end), second.from_end(second_end)[1:]])
            joined = Edge((first.nodes[1 - first_end], second.nodes[1 - second_end]), points)
            for end, old in enumerate(((first, 1 - first_end), (second, 1 - second_end))):
                arms[joined.nodes[end]][arms[joined.nodes[end]].index(old)] = joined, end
            del kept[first], kept[second]
            kept[joined] = None
    return list(kept)


def _gaps(edges: list[Edge]) -> list[np.ndarray]:
    """From a free end to another that faces it, or else to a line just ahead."""
    free = [arms[0] for arms in arms_at_nodes(edges).values() if len(arms) == 1 and len(arms[0][0].points) > 5]
    if not free:
        return []
    tips = np.array([edge.from_end(end)[0] for edge, end in free])
    headings = curves.unit(tips - [edge.from_end(end)[3:12].mean(axis=0) for edge, end in free])
    pairs = cKDTree(tips).query_pairs(_LONGEST_GAP_PX, output_type="ndarray")
    steps = tips[pairs[:, 1]] - tips[pairs[:, 0]]
    facing = (headings[pairs] * curves.unit(steps)[:, None]).sum(axis=-1) * (1, -1)
    gaps, used = [], set[int]()
    for index in np.argsort(np.linalg.norm(steps, axis=1) * (2 - facing.min(axis=1)), kind="stable"):
        if facing[index].min() > 0.75 and used.isdisjoint(pairs[index]):
            used.update(pairs[index])
            gaps.append(tips[pairs[index]])
    points = np.concatenate([edge.points for edge in edges])
    for index, near in enumerate(cKDTree(points).query_ball_point(tips, _LONGEST_SIDE_GAP_PX)):
        ahead = curves.unit(points[near] - tips[index]) @ headings[index]
        if index not in used and ahead.max() > 0.85:
            gaps.append(np.stack([tips[index], points[near][ahead.argmax()]]))
    return gaps
