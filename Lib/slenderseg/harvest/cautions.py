"""What must stand next to a verdict."""

from collections.abc import Iterator

import numpy as np
import SimpleITK as sitk

from slenderseg.cartilage.anatomy import NAMES, number_of
from slenderseg.cartilage.organs import organ_warning
from slenderseg.harvest.pieces import Piece, listed
from slenderseg.harvest.request import SIDE_WORDS, Request
from slenderseg.harvest.site import Site

NOT_SEGMENTED = (
    "Vessels and pleura are not segmented. The internal thoracic artery runs about 12 mm from the sternum's edge."
)
_MEANINGFUL_CALCIUM_PCT = 26


def cautions_for(site: Site, request: Request, pieces: list[Piece], age_years: float | None) -> tuple[str, ...]:
    used = [name for name in NAMES if any(name in piece.sources for piece in pieces)]
    calcified = [p.name for p in pieces if round(p.calcified_pct or 0) >= _MEANINGFUL_CALCIUM_PCT]
    cautions = [*_about_scan(site), *_about_cartilages(site, used), *_about_technique(site, request, age_years)]
    if calcified:
        cautions.append(f"Over a quarter of what is cut is calcified: {listed(calcified)}.")
    return (*cautions, NOT_SEGMENTED)


def _about_scan(site: Site) -> Iterator[str]:
    hu = sitk.GetArrayViewFromImage(site.ct)
    labelled = [hu[tuple((donor.solid.voxels + donor.solid.start).T)] for donor in site.donors.values()]
    if labelled and (share := np.mean(np.concatenate(labelled) < -30)) > 0.15:
        yield f"{100 * share:.0f}% of the segments lie on fat or air. The segmentation may be of another scan."
    if mirrored := organ_warning(site.ct, site.cartilages):
        yield mirrored
    if thick := site.findings.thick_slices:
        yield f"{thick}, which is over 2 mm. Widths, thicknesses and tips are rough."


def _about_cartilages(site: Site, used: list[str]) -> Iterator[str]:
    cartilages = [site.cartilages[name] for name in used]
    if cut := [c.name for c in cartilages if c.status == "truncated"]:
        yield f"Truncated, so there may be more than the scan shows: {listed(cut)}."
    if broken := [c.name for c in cartilages if c.status == "fragmented"]:
        yield f"In pieces, of which only the longest is used: {listed(broken)}."
    for doubt in dict.fromkeys(doubt for c in cartilages for doubt in c.doubts):
        yield f"Doubtful, since {doubt}: {listed(c.name for c in cartilages if doubt in c.doubts)}."
    if rated := [f"{c.name} {c.confidence:.2f}" for c in cartilages if c.confidence is not None and not c.reviewed]:
        yield f"The model's confidence, from 0 to 1: {listed(rated)}."
    if unreviewed := [c.name for c in cartilages if not c.reviewed and c.status != "outside_scan"]:
        yield f"Not reviewed by a person: {listed(unreviewed)}. Check each side, number and end against the CT."
    for donor in (site.donors[name] for name in used if name in site.donors):
        if number_of(donor.name) > 7 and donor.ends_at == "sternum":
            yield f"{donor.name} seems to reach the sternum, so it keeps a stump there and is not free."
        if number_of(donor.name) == 7 and donor.ends_at == "tip":
            yield f"{donor.name} seems not to reach the sternum. Check its number."


def _about_technique(site: Site, request: Request, age_years: float | None) -> Iterator[str]:
    technique, usual = request.technique, request.usual_side
    if usual and request.side != usual:
        yield f"The donor side was chosen by hand. {technique.name} would take the {SIDE_WORDS[usual]}."
    if age_years and technique.youngest_age_years and age_years < technique.youngest_age_years:
        yield f"The patient is {age_years:.3g}, and {technique.name} asks for {technique.youngest_age_years:g} years."
    if technique.youngest_age_years and not age_years:
        yield f"The age is not known, and {technique.name} asks for {technique.youngest_age_years:g} years."
    girth, smallest = site.girth, technique.smallest_chest_mm
    if girth and smallest and girth.circumference_mm < smallest and not girth.is_lower_bound:
        chest = f"{girth.circumference_mm / 10:.1f} cm"
        yield f"The chest is {chest} round, and {technique.name} asks for {smallest / 10:g} cm."
