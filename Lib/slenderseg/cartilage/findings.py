"""Everything that can be said about one segmentation: measures, doubts and warnings."""

from dataclasses import dataclass, replace

import SimpleITK as sitk

from slenderseg.cartilage.checks import MODEL_DOUBTS, WRONG_SIDE, anatomical_doubts
from slenderseg.cartilage.label_files import Segmentation
from slenderseg.cartilage.measures import Cartilage, measure_cartilages
from slenderseg.cartilage.organs import body_midline_x, organ_warning
from slenderseg.io.geometry import upright

DOUBTS_TAG = "SlenderSeg.Doubts"
STATUS_TAG = "SlenderSeg.Status"
REVIEW_TAG = "Segmentation.Status"
_THICKEST_SLICE_MM = 2.0


@dataclass(frozen=True)
class Findings:
    cartilages: dict[str, Cartilage]
    warnings: tuple[str, ...]


def examine(ct: sitk.Image, segmentation: Segmentation) -> Findings:
    ct = upright(ct)
    cartilages = measure_cartilages(ct, upright(segmentation.labels))
    for name, doubts in anatomical_doubts(cartilages, body_midline_x(ct)).items():
        tags = segmentation.tags.get(name, {})
        # The model's doubts cannot be worked out from voxels, so they stay until a person has reviewed it.
        inherited = [] if tags.get(REVIEW_TAG) == "completed" else tags.get(DOUBTS_TAG, "").split("; ")
        cartilages[name] = replace(cartilages[name], doubts=(*(d for d in MODEL_DOUBTS if d in inherited), *doubts))

    warnings = [*segmentation.warnings, organ_warning(ct, cartilages)]
    if swapped := [name for name, cartilage in cartilages.items() if WRONG_SIDE in cartilage.doubts]:
        warnings.append(f"On the wrong side: {', '.join(swapped)}. L must be the patient's left.")
    if doubtful := [name for name, cartilage in cartilages.items() if cartilage.doubts]:
        warnings.append(f"In doubt: {', '.join(doubtful)}. Check these against the CT.")
    if cut := [name for name, cartilage in cartilages.items() if cartilage.status == "truncated"]:
        warnings.append(f"Cut off by the scan: {', '.join(cut)}. Each length is a lower bound.")
    if broken := [name for name, cartilage in cartilages.items() if cartilage.status == "fragmented"]:
        warnings.append(f"In pieces: {', '.join(broken)}. Each length is that of the longest piece.")
    if (slice_mm := max(ct.GetSpacing())) > _THICKEST_SLICE_MM + 0.01:
        warnings.append(f"The slices are {slice_mm:.3g} mm apart. Widths, thicknesses and tips are rough.")
    return Findings(cartilages, tuple(filter(None, warnings)))
