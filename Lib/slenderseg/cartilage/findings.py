"""Everything that can be said about one segmentation: measures, doubts and warnings."""

from dataclasses import dataclass, replace

import SimpleITK as sitk

from slenderseg.cartilage.checks import GLIMPSED, MODEL_DOUBTS, WRONG_SIDE, anatomical_doubts
from slenderseg.cartilage.counting import count_in_words, count_landmarks
from slenderseg.cartilage.hardware import holding_a_tube, holding_metal
from slenderseg.cartilage.label_files import Segmentation
from slenderseg.cartilage.measures import Cartilage, measure_cartilages
from slenderseg.cartilage.organs import body_midline_x, organ_warning
from slenderseg.cartilage.outer_ends import neighbours_at_outer_ends
from slenderseg.cartilage.review import DOUBTS_TAG, STATUS_TAG, confidence_in, is_reviewed, restamped
from slenderseg.io.geometry import upright
from slenderseg.io.slice_thickness import slice_thicknesses_mm, thick_slices_in_words


@dataclass(frozen=True)
class Findings:
    cartilages: dict[str, Cartilage]
    warnings: tuple[str, ...]
    tags: dict[str, dict[str, str]]
    """What to store with each segment."""
    count_rests_on: tuple[str, ...]
    """The first rib, the sternal angle, both or neither."""
    thick_slices: str | None = None
    """How thick they are, as the start of a warning."""

    @property
    def found(self) -> list[Cartilage]:
        return [cartilage for cartilage in self.cartilages.values() if cartilage.volume_ml]

    @property
    def perhaps_missed(self) -> list[str]:
        """Those without voxels that may be in the scan, and that no person has confirmed absent."""
        return [name for name, c in self.cartilages.items() if c.doubts and not c.volume_ml and not c.reviewed]


def examine(ct: sitk.Image, segmentation: Segmentation) -> Findings:
    ct, labels = upright(ct), upright(segmentation.labels)
    cartilages = measure_cartilages(ct, labels)
    tags = {
        name: restamped(segmentation.tags.get(name, {}), c.volume_ml, c.centre_mm) for name, c in cartilages.items()
    }
    for name, cartilage in cartilages.items():
        cartilages[name] = replace(cartilage, confidence=confidence_in(tags[name]), reviewed=is_reviewed(tags[name]))
    landmarks, slices = count_landmarks(ct, cartilages), slice_thicknesses_mm(ct)
    met = neighbours_at_outer_ends(labels, cartilages)
    metal, tubes = holding_metal(ct, labels), holding_a_tube(ct, cartilages)
    from_voxels = anatomical_doubts(cartilages, body_midline_x(ct), bool(landmarks), slices, met, metal, tubes)
    for name, anatomical in from_voxels.items():
        # The model's doubts cannot be worked out from voxels, so they stay until a person has reviewed it.
        inherited = [] if cartilages[name].reviewed else tags[name].get(DOUBTS_TAG, "").split("; ")
        applicable = MODEL_DOUBTS if cartilages[name].volume_ml else (*MODEL_DOUBTS, GLIMPSED)
        doubts = (*(doubt for doubt in applicable if doubt in inherited), *anatomical)
        cartilages[name] = replace(cartilages[name], doubts=doubts)
        tags[name] |= {STATUS_TAG: cartilages[name].status, DOUBTS_TAG: "; ".join(doubts)}

    warnings = [*segmentation.warnings, organ_warning(ct, cartilages)]
    if not landmarks and any(cartilage.volume_ml for cartilage in cartilages.values()):
        warnings.append(count_in_words(landmarks))
    if swapped := [name for name, cartilage in cartilages.items() if WRONG_SIDE in cartilage.doubts]:
        warnings.append(f"On the wrong side: {', '.join(swapped)}. L must be the patient's left.")
    if doubtful := [name for name, cartilage in cartilages.items() if cartilage.doubts]:
        warnings.append(f"In doubt: {', '.join(doubtful)}. Check these against the CT.")
    if cut := [name for name, cartilage in cartilages.items() if cartilage.status == "truncated"]:
        warnings.append(f"Cut off by the scan: {', '.join(cut)}. Each length is a lower bound.")
    if broken := [name for name, cartilage in cartilages.items() if cartilage.status == "fragmented"]:
        warnings.append(f"In pieces: {', '.join(broken)}. Each length is that of the longest piece.")
    if thick := thick_slices_in_words(slices, ct.GetSpacing()):
        warnings.append(f"{thick}. Widths, thicknesses and tips are rough.")
    return Findings(cartilages, tuple(filter(None, warnings)), tags, landmarks, thick)
