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
    steps = np.array([width - 1, 1 - width, width + 1, -width - 1, width, -width, 1, -1])
    linked = flat[places[:, None] + steps]
    # A diagonal beside a corner would make a triangle.
    linked[:, :4] &= ~linked[:, [4, 5, 4, 5]] & ~linked[:, [7, 6, 6, 7]]
    counts, others = linked.sum(axis=1), np.searchsorted(places, (places[:, None] + steps)[linked])
    firsts = np.concatenate([[0], counts.cumsum()])
    # Along a line, the next pixel is the sum of this one's two neighbours less the one before.
    sums = np.where(counts == 2, np.diff(np.concatenate([[0], others.cumsum()])[firsts]), -1).tolist()
    points, edges, walked = np.stack(np.divmod(places, width), axis=1) - 1.0, [], set()
    is_left = counts == 2

    def walk_from(start: int) -> None:
        for second in others[firsts[start] : firsts[start + 1]].tolist():
            if (start, second) not in walked:
                path, before, here = [start, second], start, second
                while here != start and sums[here] >= 0:
                    before, here = here, sums[here] - before
                    path.append(here)
                walked.add((here, before))
                is_left[indices := np.array(path)] = False
                edges.append(Edge((int(places[start]), int(places[here])), points[indices]))

    for node in np.flatnonzero(counts != 2).tolist():
        walk_from(node)
    # What no node leads to is a closed loop.
    while is_left.any():
        walk_from(int(is_left.argmax()))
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
