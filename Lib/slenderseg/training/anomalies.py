"""Operated and unusual cages, made from an ordinary one. An edit acts on points, so it suits any grid."""

from collections.abc import Callable

import numpy as np

from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import LABELS, PER_SIDE
from slenderseg.networks.tubes import tube_along
from slenderseg.training import implants
from slenderseg.training.anatomies import Anatomy, anatomy_of
from slenderseg.training.edits import Growth, Removal, UnossifiedSternum
from slenderseg.training.packs import Pack

_HARVESTS = ((6, 7, 8), (6, 7, 8), (6, 7, 8, 9), (6, 7), (7, 8), (7,), (6,), (8,), (5,))
_SHORTEST_STUMP_MM = 12.0


def harvested(anatomy: Anatomy, side: str, random: np.random.Generator) -> None:
    """Whole cartilages gone, stumps left, or a piece cut from the middle, as for a nose."""
    numbers, bed_hu = _HARVESTS[random.integers(len(_HARVESTS))], random.uniform(-10, 55)
    for name in (f"{side}{number}" for number in numbers):
        if (line := anatomy.line(name)) is None:
            continue
        start, end, choice = -np.inf, np.inf, random.random()
        if anatomy.whole_line(name) is not None and len(line) > 70 and choice < 0.55:
            stump = random.uniform(_SHORTEST_STUMP_MM, 30)
            if len(numbers) == 1:
                start = stump
                end = min(start + random.uniform(30, 55), len(line) - _SHORTEST_STUMP_MM)
            elif name[1:] in "567" and choice < 0.35:
                end = len(line) - stump
            else:
                start = stump
        anatomy.edits.append(Removal(LABELS[name], anatomy.tube(line, side), start, end, bed_hu))
        stations = np.arange(len(line))
        anatomy.set_line(name, max(line[stations < start], line[stations > end], key=len), whole=False)


def short_seventh(anatomy: Anatomy, side: str, random: np.random.Generator) -> None:
    if (line := anatomy.line(name := f"{side}7")) is None or len(line) < 90:
        return
    kept = len(line) - int(random.uniform(22, 42))
    anatomy.edits.append(Removal(LABELS[name], anatomy.tube(line, side), kept, np.inf, random.uniform(15, 50), 2.0))
    anatomy.set_line(name, line[:kept], whole=True)


def floating(anatomy: Anatomy, side: str, random: np.random.Generator) -> None:
    """The lowest that the scan shows, cut down to a short point, as many a 10th is."""
    lowest = [(name, line) for number in (9, 10) if (line := anatomy.line(name := f"{side}{number}")) is not None]
    if not lowest:
        return
    (name, line), kept = lowest[-1], int(random.uniform(10, 40))
    if len(line) > kept + 5:
        bed_hu, taper = random.uniform(0, 55), random.uniform(1, 0.12 * kept + 1)
        anatomy.edits.append(Removal(LABELS[name], anatomy.tube(line, side), kept, np.inf, bed_hu, taper))
        anatomy.set_line(name, line[:kept], whole=True)


def long_eighth(anatomy: Anatomy, side: str, random: np.random.Generator) -> None:
    """It goes on under the 7th to the sternum."""
    seventh, eighth = anatomy.line(f"{side}7"), anatomy.line(name := f"{side}8")
    if seventh is None or eighth is None or min(len(seventh), len(eighth)) < 35:
        return
    distances = np.linalg.norm(seventh - eighth[-1], axis=1)
    half_height = random.uniform(3.8, 5.2)
    beside = seventh - (half_height + random.uniform(6.5, 9)) * anatomy.tube(seventh, side).axes[:, 1].numpy()
    onward = beside[distances.argmin() + 12 :]
    onward = onward[(onward[:, 0] - anatomy.axis_xy_mm[0]) * (1 if side == "L" else -1) > 4]
    if distances.min() > 25 or len(onward) < 12:
        return
    new = curves.smoothed(curves.every(np.concatenate([eighth[-22:-4], onward]), 1.0), 5)
    anatomy.edits.append(Growth(LABELS[name], anatomy.tube(new, side), half_height, 3.6, random.uniform(90, 120)))
    anatomy.set_line(name, np.concatenate([eighth[:-22], new]), whole=True)


def fused(anatomy: Anatomy, side: str, random: np.random.Generator) -> None:
    """A broad bridge between two that seldom have one."""
    names = [f"{side}{number}" for number in random.integers(2, 5) + np.arange(2)]
    upper, lower = map(anatomy.whole_line, names)
    if upper is None or lower is None:
        return
    start = upper[int(len(upper) * random.uniform(0.35, 0.65))]
    end = lower[np.linalg.norm(lower - start, axis=1).argmin()]
    half_width, hu = random.uniform(7, 13), random.uniform(90, 120)
    for name, own in zip(names, (start, end), strict=True):
        half = anatomy.tube(np.linspace(own, (start + end) / 2, 8), side)
        anatomy.edits.append(Growth(LABELS[name], half, half_width, 4.0, hu))
        anatomy.changed.append(name)


def forked(anatomy: Anatomy, side: str, random: np.random.Generator) -> None:
    """A bifid rib, whose two cartilages join before the sternum."""
    if (line := anatomy.whole_line(name := f"{side}{random.integers(3, 6)}")) is None or len(line) < 25:
        return
    rib, joint = 40, int(len(line) * random.uniform(0.6, 0.85))
    course = tube_along(line, side, anatomy.axis_xy_mm, 1.0, beyond=rib)
    apart = np.interp(np.arange(rib + joint), (0, rib - 8, rib + 0.3 * joint, rib + joint), (0, 1, 1, 0.1))
    shift = random.choice((-1, 1)) * random.uniform(12, 16) * apart[:, None] * course.axes[: len(apart), 1].numpy()
    branch = curves.smoothed(course.centres_mm[: len(apart)].numpy() + shift, 4)
    anatomy.edits += [
        Growth(0, anatomy.tube(branch[: rib + 1], side), 4.5, 3.0, random.uniform(220, 380)),
        Growth(LABELS[name], anatomy.tube(branch[rib:], side), 4.2, 3.6, random.uniform(90, 120)),
    ]
    anatomy.changed.append(name)


def sternum_in_pieces(anatomy: Anatomy, _side: str, random: np.random.Generator) -> None:
    """A child's: islands of bone, in cartilage that runs on into the costal ones."""
    ends = anatomy.lines_mm[:, -1].reshape(2, PER_SIDE, 3)[:, :7]
    ends = ends[:, ~np.isnan(ends).any(axis=(0, 2))]
    joints = ends.mean(axis=0)
    if len(joints) < 4:
        return
    course = tube_along(joints, "L", anatomy.axis_xy_mm, 1.0, beyond=35)
    stations = 35 + curves.arc_lengths(joints)
    half_widths = np.linalg.norm(ends[0] - ends[1], axis=1) / 2
    ossified = random.uniform(0.6, 0.9)
    anatomy.edits.append(UnossifiedSternum(course, stations, half_widths, ossified, random.uniform(90, 120)))
    anatomy.changed += [f"{side}{number}" for side in "LR" for number in range(2, 8)]


Anomaly = Callable[[Anatomy, str, np.random.Generator], None]
_CHANCES: dict[Anomaly, float] = {
    sternum_in_pieces: 0.2,
    fused: 0.18,
    forked: 0.1,
    long_eighth: 0.14,
    short_seventh: 0.1,
    floating: 0.15,
    harvested: 0.3,
}
_IMPLANT_CHANCES: dict[Anomaly, float] = {
    implants.drain: 0.25,
    implants.catheter: 0.15,
    implants.pectus_bar: 0.12,
    implants.sternal_wires: 0.06,
}


def random_anatomy(pack: Pack, random: np.random.Generator, with_implants: bool = False) -> Anatomy:
    anatomy = anatomy_of(pack)
    for anomaly, chance in (_CHANCES | _IMPLANT_CHANCES if with_implants else _CHANCES).items():
        if random.random() < chance:
            is_paired = anomaly in (long_eighth, short_seventh, floating) and random.random() < 0.5
            for side in "LR" if is_paired else "LR"[random.integers(2)]:
                anomaly(anatomy, side, random)
    return anatomy
