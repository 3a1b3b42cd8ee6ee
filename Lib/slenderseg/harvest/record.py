"""A plan as plain data: what `plan.json` and a Slicer scene store."""

from datetime import datetime
from typing import Any

import numpy as np

from slenderseg.cartilage.result_files import hu_sum
from slenderseg.harvest.donor import Donor
from slenderseg.harvest.nose import Candidate
from slenderseg.harvest.outdating import labels_sha256
from slenderseg.harvest.pieces import Piece, worst_of
from slenderseg.harvest.planning import Cut, Plan
from slenderseg.harvest.request import SIDE_WORDS, Request
from slenderseg.harvest.technique_files import technique_in
from slenderseg.version import VERSION

FORMAT_VERSION = 1
Record = dict[str, Any]
_ASKED = ("ear", "ear_height_mm", "ear_width_mm", "helix_mm", "age_years", "donor_side", "graft_sizes")
_STRAIGHT_WITHIN_MM = 1.5


def request_in(record: Record) -> Request:
    return Request(technique_in(record["request"]["technique"]), **{key: record["request"][key] for key in _ASKED})


def moved_cuts_in(record: Record) -> dict[tuple[str, str], tuple[float, float]]:
    return {(name, cartilage): (start, end) for name, cartilage, start, end in record["moved_cuts"]}


def record_of(plan: Plan, with_cartilages: bool = True) -> Record:
    request, site, girth = plan.request, plan.site, plan.site.girth
    synchondroses = {word: site.synchondrosis(side) for side, word in SIDE_WORDS.items()}
    measured = {
        "feasible": plan.feasible,
        "verdict": plan.verdict,
        "spare_mm": plan.spare_mm,
        "cautions": plan.cautions,
        "count_rests_on": site.findings.count_rests_on,
        "technique": request.technique.name,
        "ear": request.ear,
        "donor_side": SIDE_WORDS.get(plan.side or ""),
        "patient": {"id": plan.patient.identifier, "scan_date": plan.patient.scan_date, "age_years": plan.age_years},
        "pieces": [_piece(piece) for piece in plan.pieces],
        "cuts": [_cut(cut, plan) for cut in plan.cuts],
        "other_side": {"verdict": worst_of(plan.other_side), "pieces": [_piece(piece) for piece in plan.other_side]}
        if plan.other_side
        else None,
        "ranking": [_candidate(candidate) for candidate in plan.ranking],
        "chest": {
            "circumference_mm": girth and girth.circumference_mm,
            "circumference_is_lower_bound": girth and girth.is_lower_bound,
            "sternal_notch_mm": site.notch_mm,
            "synchondrosis_6_7": {word: size and vars(size) for word, size in synchondroses.items()},
        },
        "cartilages": {
            name: {"status": c.status, "confidence": c.confidence, "reviewed": c.reviewed, "doubts": c.doubts}
            | (_donor(site.donors[name]) if name in site.donors else {})
            for name, c in site.cartilages.items()
            if with_cartilages
        },
    }
    return {
        "format_version": FORMAT_VERSION,
        "software_version": VERSION,
        "made": datetime.now().astimezone().isoformat(timespec="seconds"),
        "out_of_date": False,
        **_rounded(measured),
        "request": {key: getattr(request, key) for key in _ASKED} | {"technique": request.technique.document},
        "moved_cuts": [[*key, *span] for key, span in plan.moved.items()],
        "scan_hu_sum": hu_sum(site.ct),
        "segmentation_sha256": labels_sha256(site.labels),
    }


def _piece(piece: Piece) -> Record:
    return {
        "name": piece.name,
        "verdict": piece.verdict,
        "feasible": piece.feasible,
        "spare_mm": piece.spare_mm,
        "spare_across_mm": piece.spare_across_mm,
        "cause": piece.cause,
        "reason": piece.reason,
        "offers": piece.offers,
        "needed_mm": dict(zip(("length", "width", "thickness"), piece.needed_mm, strict=True)),
        "cartilages": piece.sources,
        "stretches": [
            {"cartilage": s.cartilage, "from_mm": s.from_mm, "to_mm": s.to_mm, "length_mm": s.length_mm}
            for s in piece.stretches
        ],
        "calcified_pct": piece.calcified_pct,
        "uncovered_pct": piece.layout and piece.layout.uncovered_pct,
    }


def _cut(cut: Cut, plan: Plan) -> Record:
    distances = ("along_mm", "from_junction_mm", "from_midline_mm", "from_notch_mm", "below_notch_mm")
    return {
        "number": cut.number,
        "cartilage": cut.cartilage,
        "pieces": [piece.name for piece in plan.pieces if cut.stretch in piece.stretches],
        "end": cut.end,
        **{key: getattr(cut, key) for key in distances},
        "point_mm": cut.point_mm,
    }


def _candidate(candidate: Candidate) -> Record:
    stretch = candidate.stretch
    return {
        "cartilage": stretch.cartilage,
        "from_mm": stretch.from_mm,
        "to_mm": stretch.to_mm,
        "straight": candidate.is_straight,
        "clear": candidate.is_clear,
        "bend_mm": candidate.bend_mm,
        "core_width_mm": candidate.core_mm[0],
        "core_thickness_mm": candidate.core_mm[1],
        "calcified_pct": candidate.calcified_pct,
        "depth_mm": candidate.depth_mm,
        "holds": [graft.name for graft in candidate.holds],
    }


def _donor(donor: Donor) -> Record:
    start, end = donor.longest_straight_mm(getattr(donor.technique.rules, "straight_within_mm", _STRAIGHT_WITHIN_MM))
    depths = donor.depths_mm[np.isfinite(donor.depths_mm)]
    return {
        "length_mm": donor.length_mm,
        "width_mm": donor.cartilage.width_mm,
        "thickness_mm": donor.cartilage.thickness_mm,
        "starts_at_junction": donor.starts_at_junction,
        "ends_at": donor.ends_at,
        "calcified_pct": donor.calcified_share_pct,
        "calcification_grade": donor.calcification_grade,
        "longest_straight": {"from_mm": start, "to_mm": end, "length_mm": end - start},
        "depth_mm": float(np.median(depths)) if len(depths) else None,
        "profile": {
            "along_mm": donor.along_mm,
            "width_mm": donor.widths_mm,
            "thickness_mm": donor.thicknesses_mm,
            "calcified_pct": donor.calcified_pct,
            "depth_mm": donor.depths_mm,
        },
    }


def _rounded(value: Any) -> Any:
    """To a hundredth, in JSON's own types. What could not be measured is None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(item) for item in value]
    if isinstance(value, float):
        return round(value, 2) if np.isfinite(value) else None
    return value
