"""The donor site: every cartilage of one chest, and how they lie."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import cKDTree

from slenderseg.cartilage.anatomy import number_of
from slenderseg.cartilage.findings import Findings
from slenderseg.cartilage.measures import Cartilage, cage_scale, points_along
from slenderseg.cartilage.solid import solids_of
from slenderseg.cartilage.unfolding import axis_behind
from slenderseg.harvest import chest
from slenderseg.harvest.donor import Donor, End
from slenderseg.harvest.technique import Technique
from slenderseg.io.geometry import upright
from slenderseg.io.scanned_field import ScannedField

_STRAY_MM3, _AT_EDGE_MM = 20.0, 5.0


@dataclass(frozen=True)
class Synchondrosis:
    width_mm: float
    """Along the cartilages."""
    height_mm: float
    """Across both."""


class Site:
    def __init__(self, ct: sitk.Image, labels: sitk.Image, findings: Findings, technique: Technique) -> None:
        self.ct, self.labels, self.findings, self.technique = upright(ct), upright(labels), findings, technique
        self.cartilages, self._scanned = findings.cartilages, ScannedField(self.ct)
        self.midline = chest.midline_of(self.ct, self.cartilages)
        self._scale = cage_scale(findings.found)
        self.donors: dict[str, Donor] = {}
        """Those that have a centerline."""
        for name, solid in solids_of(self.labels).items():
            cartilage = self.cartilages[name]
            if cartilage.sections:
                starts, ends = self._ends(cartilage, solid.points_mm)
                axis = axis_behind(points_along(findings.found), float(self.midline.x_at(solid.origin_mm[2])))
                self.donors[name] = Donor(
                    cartilage, cartilage.sections, solid, self.ct, self._scanned, technique, axis, starts, ends
                )

    @cached_property
    def notch_mm(self) -> np.ndarray | None:
        return chest.sternal_notch(self._scanned.ct, self.cartilages, self.midline)

    @cached_property
    def girth(self) -> chest.Girth | None:
        return chest.girth_at_xiphoid(self.ct, self.cartilages)

    def is_unseen(self, name: str) -> bool:
        """Whether there may be more of it than can be measured."""
        cartilage = self.cartilages[name]
        has_no_line = bool(cartilage.volume_ml) and name not in self.donors
        return cartilage.status in ("truncated", "outside_scan") or has_no_line

    def why_unusable(self, name: str) -> tuple[str, str]:
        """The cause and the reason, for a cartilage that is unseen or is no donor."""
        cartilage = self.cartilages[name]
        if cartilage.status == "outside_scan":
            return "cut_off", f"{name} lies outside the scan."
        if cartilage.status == "truncated":
            return "cut_off", f"The scan cuts off {name}."
        if cartilage.volume_ml:
            return "no_centerline", f"No centerline runs through {name}; correct its segment."
        return "absent", f"{name} {'is absent' if cartilage.reviewed else 'was not found'}."

    def synchondrosis(self, side: str) -> Synchondrosis | None:
        """The longest stretch where the 6th touches the 7th. None if they do not, or one is missing."""
        upper, lower = (self.donors.get(f"{side}{number}") for number in (6, 7))
        if upper is None or lower is None:
            return None
        points, gaps = gaps_between(upper, lower)
        places = np.sort(upper.place_of(points[gaps < 0.01]))
        if not len(places):
            return None
        voxel_mm = float(upper.solid.spacing_mm.min())
        touch = max(np.split(places, np.flatnonzero(np.diff(places) > 3) + 1), key=np.ptp)
        middle = upper.point_at((touch[0] + touch[-1]) / 2)
        opposite = lower.place_of(middle)
        widths = [np.interp(d.place_of(middle), d.along_mm, d.widths_mm) for d in (upper, lower)]
        height = np.linalg.norm(middle - lower.point_at(opposite)) + np.mean(widths)
        return Synchondrosis(float(np.ptp(touch)) + voxel_mm, float(height))

    def _ends(self, cartilage: Cartilage, voxels_mm: np.ndarray) -> tuple[bool, End]:
        line = np.asarray(cartilage.centerline_mm)
        is_seen = [True, True]
        if cartilage.status != "complete":
            # Another piece of it lies beyond that end, or the scan stops there.
            distances, nearest = cKDTree(line).query(voxels_mm)
            apart = nearest[distances > float(cartilage.width_mm or 0)] < len(line) / 2
            for end, is_beyond in ((0, apart), (-1, ~apart)):
                is_hidden = is_beyond.sum() * np.prod(self.ct.GetSpacing()) > _STRAY_MM3
                is_at_filler = cartilage.status == "truncated" and self._scanned.has_filler_near(line[end], _AT_EDGE_MM)
                is_at_edge = self._scanned.has_edge_near(line[end], _AT_EDGE_MM)
                is_seen[end] = not (is_hidden or is_at_filler or is_at_edge)
        return is_seen[0], "unseen" if not is_seen[-1] else "sternum" if self._reaches_sternum(cartilage) else "tip"

    def _reaches_sternum(self, cartilage: Cartilage) -> bool:
        """From the 7th down: whether it ends about as near the midline as those above it do."""
        number = number_of(cartilage.name)
        if number < 7:
            return True
        above = [d for d in self.donors.values() if d.name[0] == cartilage.name[0] and d.ends_at == "sternum"]
        edge = self.midline.distance(above[-1].line.points_mm[-1]) if above else 20 * self._scale
        reach = self.midline.distance(np.asarray(cartilage.centerline_mm)[-1])
        return reach < edge + self._scale * (15 if number == 7 else 8)


def gaps_between(first: Donor, second: Donor) -> tuple[np.ndarray, np.ndarray]:
    """For each surface voxel of the first: the point halfway to the second, and the gap between the voxels' faces."""
    ours, theirs = (d.solid.points_mm[~ndimage.binary_erosion(d.solid.mask)[d.solid.mask]] for d in (first, second))
    nearest = theirs[cKDTree(theirs).query(ours)[1]]
    steps = np.abs((nearest - ours) @ np.linalg.inv(first.solid.axes_mm).T)
    return (ours + nearest) / 2, np.linalg.norm(np.maximum(steps - 1, 0) * first.solid.spacing_mm, axis=1)
