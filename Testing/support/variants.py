"""The fixed variants of a labelled scan: the patients and scans that the public data lacks."""

import zlib

import numpy as np
import SimpleITK as sitk
import torch
from scipy.spatial import cKDTree

from slenderseg.cartilage.anatomy import IGNORED, LABELS
from slenderseg.cartilage.solid import solids_of
from slenderseg.io.geometry import averaged, filling, is_inside, labels_on_grid, world_bounds
from slenderseg.networks.presets import PRESETS
from slenderseg.networks.sampling import grid_points
from slenderseg.networks.views import Volume, from_unit
from slenderseg.training import anomalies, warps
from slenderseg.training.anatomies import anatomy_of
from slenderseg.training.edits import Removal, Voxels, apply_edits
from slenderseg.training.long_scans import folded_into, without_chest
from slenderseg.training.packing import finer, pack_case
from slenderseg.training.rendering import labels_at, layers_of
from slenderseg.training.samples import sternum_end
from support.accuracy import Labelled

ANOMALIES = {
    "harvested": anomalies.harvested,
    "8th reaches the sternum": anomalies.long_eighth,
    "7th does not": anomalies.short_seventh,
    "fused": anomalies.fused,
    "forked": anomalies.forked,
    "sternum in pieces": anomalies.sternum_in_pieces,
}
KINDS = ("child", "sunken chest", "pigeon chest", "scoliosis", *ANOMALIES, "lower chest", "neck to pelvis")
CHILD_SIZE, CHILD_FAT_HU, CHILD_NOISE_HU = 0.65, -20, 20
SLIVER_MM = 10


class Variants:
    def __init__(self, case, plain):
        self.case, self.lines = case, plain.lines
        pack = pack_case(plain.ct, plain.truth, PRESETS["default"][1])
        self.pack = finer(pack, plain.ct, plain.truth, 1.0, blank=False)
        scan = averaged(plain.ct, 1.0)
        self.spacing, self.box = np.array(scan.GetSpacing()), world_bounds(scan)
        self.hu = torch.from_numpy(sitk.GetArrayFromImage(scan))
        self.calcium, self.share = (
            torch.from_numpy(sitk.GetArrayFromImage(labels_on_grid(filling(values, self.pack.box_mm), scan))).float()
            for values in (self.pack.calcium_hu, self.pack.share)
        )

    def make(self, kind):
        """None where the scan does not show the part to change."""
        random = np.random.default_rng(zlib.crc32(f"{self.case} {kind}".encode()))
        if kind in ANOMALIES:
            return self._edited(ANOMALIES[kind], random, kind not in ("harvested", "sternum in pieces"))
        if kind == "lower chest":
            return self._lower_chest()
        if kind == "neck to pelvis":
            return self._long()
        return self._warped(kind, random)

    def without(self, names):
        """These harvested whole, from a bed between fat and muscle in brightness."""

        def harvested(anatomy, side, random):
            for name in names:
                if name[0] == side and (line := anatomy.line(name)) is not None:
                    bed_hu = random.uniform(-10, 55)
                    anatomy.edits.append(Removal(LABELS[name], anatomy.tube(line, side), -np.inf, np.inf, bed_hu))
                    anatomy.set_line(name, line[:0], whole=False)

        random = np.random.default_rng(zlib.crc32(f"{self.case} {names}".encode()))
        return self._edited(harvested, random, on_both_sides=True)

    def _edited(self, anomaly, random, on_both_sides):
        anatomy, sides = anatomy_of(self.pack), list(random.permutation(["L", "R"]))
        for side in sides:
            if not anatomy.changed or on_both_sides:
                anomaly(anatomy, side, random)
        if not anatomy.changed:
            return None
        voxels = self._own_voxels()
        apply_edits(anatomy.edits, voxels)
        ct, truth = self._images(voxels, self.box)
        lines, solids = dict(self.lines), solids_of(truth)
        for name in set(anatomy.changed) & set(lines):
            line = lines.pop(name)
            if name in solids:
                line = anatomy.line(name) if anomaly is anomalies.long_eighth else line
                lines[name] = line[cKDTree(solids[name].points_mm).query(line)[0] <= 2.5]
        return _without_slivers(ct, truth, lines, self.lines)

    def _lower_chest(self):
        """From between the sternal ends of the 4th and 5th."""
        top = np.mean([self.lines[f"{side}{number}"][-1, 2] for side in "LR" for number in (4, 5)])
        count = round((top - self.box[0, 2]) / self.spacing[2])
        ct, truth = (image[:, :, :count] for image in self._images(self._own_voxels(), self.box))
        return _without_slivers(ct, truth, self.lines, self.lines)

    def _long(self):
        """From 150 mm above the cartilages to 350 mm below them, with the wings of a pelvis."""
        low, high = self.pack.cartilage_points_mm[:, 2].min(), self.pack.cartilage_points_mm[:, 2].max()
        added = np.ceil(np.maximum([self.box[0, 2] - low + 350, high + 150 - self.box[1, 2]], 0) / self.spacing[2])
        box = self.box + np.outer(added * (-1, 1), (0, 0, self.spacing[2]))
        points = self._grid(box, np.round(np.ptp(box, axis=0) / self.spacing).astype(int))
        made_up = (points[..., 2] < self.box[0, 2]) | (points[..., 2] > self.box[1, 2])
        voxels = self._voxels_at(folded_into(points, torch.tensor(self.box).float()), self.hu)
        voxels.hu = torch.where(made_up, without_chest(voxels.hu, (voxels.labels > 0) | (voxels.hu > 200)), voxels.hu)
        voxels.share *= ~made_up
        voxels.labels *= ~made_up
        x, y, z = (points - torch.tensor([*self.box[:, :2].mean(axis=0), low - 130]).float()).unbind(-1)
        wings = ((torch.hypot(x, 1.5 * y) - 125 - 0.5 * z).abs() < 6) & (z < 0) & (z > -150) & (y > -35)
        voxels.hu.masked_fill_(wings & (voxels.hu > -200), 450)
        return Labelled(*self._images(voxels, box), self.lines)

    def _warped(self, kind, random):
        points = torch.from_numpy(self.pack.cartilage_points_mm)
        warp, size, hu = warps.unwarped((points.amin(0) + points.amax(0)) / 2), 1.0, self.hu
        if kind == "child":
            warp, size, hu = warps.childlike(warp, CHILD_SIZE), CHILD_SIZE, hu - self.calcium
        elif kind == "scoliosis":
            warp = warps.with_scoliosis(warp, random, 1.0)
        else:
            warp = warps.with_sternum_pushed(warp, random, sternum_end(self.pack), 30 if "sunken" in kind else -25)
        # A warp tilts the scan's end faces, and the new scan ends where the first cartilage meets one.
        box = size * (self.box - warp.centre_mm.numpy()) + np.outer((-1, 1), (30, 30, 0))
        for end, innermost in ((0, max), (1, min)):
            near = points[(points[:, 2] - self.box[end, 2]).abs() < 8].clone()
            near[:, 2] = self.box[end, 2]
            box[end, 2] = innermost([box[end, 2], *warp.from_case(near)[:, 2].tolist()])
        counts = np.round(np.ptp(box, axis=0) / (size * self.spacing)).astype(int).tolist()
        voxels = self._voxels_at(warp.grid_in_case(torch.tensor(box).float(), counts), hu)
        if kind == "child":
            lean = np.interp(voxels.hu, (-1024, -400, -100, 45, 3000), (-1024, -400, CHILD_FAT_HU, 45, 3000))
            voxels.hu = torch.from_numpy(lean + random.normal(0, CHILD_NOISE_HU, lean.shape))
        lines = {name: warp.from_case(torch.tensor(line).float()).numpy() for name, line in self.lines.items()}
        return _without_slivers(*self._images(voxels, box), lines, self.lines)

    def _own_voxels(self):
        points = self._grid(self.box, self.hu.shape[::-1])
        return Voxels(points, self.hu.clone(), self.share / 255, labels_at(layers_of(self.pack), points))

    def _voxels_at(self, points, hu):
        box = torch.tensor(self.box).float()
        hu, share = (Volume(values[None], box).scanned_at(points)[0] for values in (hu, self.share))
        return Voxels(points, hu, share.clamp(min=0) / 255, labels_at(layers_of(self.pack), points))

    @staticmethod
    def _grid(box, counts):
        return from_unit(grid_points(list(counts)), torch.tensor(box).float())

    @staticmethod
    def _images(voxels, box):
        labels = voxels.labels * ((voxels.share > 0.5) | (voxels.labels == IGNORED))
        return filling(voxels.hu.clamp(-1024, 3000).round().short().numpy(), box), filling(labels.numpy(), box)


def ending_at(scan, number, below_mm):
    """The scan stops this far below where that pair meets its ribs."""
    height = np.mean([scan.lines[f"{side}{number}"][0, 2] for side in "LR"]) - below_mm
    first = max(0, round((height - scan.ct.GetOrigin()[2]) / scan.ct.GetSpacing()[2]))
    return _without_slivers(scan.ct[:, :, first:], scan.truth[:, :, first:], scan.lines, scan.lines)


def _without_slivers(ct, truth, lines, before):
    """A scrap that only the variant's cut has made counts neither for nor against a model."""
    lines = {name: line[is_inside(ct, line)] for name, line in lines.items()}
    scraps = [name for name in before if len(lines.get(name, ())) < min(SLIVER_MM, len(before[name]))]
    truth = sitk.ChangeLabel(truth, {LABELS[name]: IGNORED for name in scraps})
    return Labelled(ct, truth, {name: line for name, line in lines.items() if name not in scraps})
