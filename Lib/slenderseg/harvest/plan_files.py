"""The files of a plan: `plan.json`, `plan.html` and one STL a graft."""

import json
from pathlib import Path

from slenderseg.harvest.meshes import meshes_of
from slenderseg.harvest.outdating import RECORD_NAME, REPORT_NAME, stored_plan
from slenderseg.harvest.planning import Plan
from slenderseg.harvest.record import Record, record_of
from slenderseg.harvest.report import report_of
from slenderseg.io.folders import Writer, settle, text_writer, write_together


def write_plan(folder: Path, plan: Plan, scan_name: str) -> Record:
    """It replaces an earlier plan in the folder, whose grafts must not be mistaken for this one's."""
    record, meshes = record_of(plan), meshes_of(plan)
    writers: dict[str, Writer] = {}
    for piece in record["pieces"]:
        piece["stl"] = _graft_file(record, piece) if piece["name"] in meshes else None
        if piece["stl"]:
            writers[piece["stl"]] = meshes[piece["name"]].write_stl
    writers[REPORT_NAME] = text_writer(report_of(plan, record, meshes, scan_name))
    writers[RECORD_NAME] = text_writer(json.dumps(record, indent=1) + "\n")
    settle(folder, RECORD_NAME)
    earlier = [piece.get("stl") for piece in stored_plan(folder).get("pieces", [])]
    write_together(folder, writers, [path.name for path in folder.glob("*.stl") if path.name in earlier])
    return record


def _graft_file(record: Record, piece: Record) -> str:
    built = f"{record['ear']}-ear" if record["ear"] else "nose"
    cartilages = "-".join(stretch["cartilage"] for stretch in piece["stretches"])
    warning = "" if piece["feasible"] else "_INCOMPLETE"
    return f"{built}_{piece['name'].replace(' ', '-')}_from-{record['donor_side']}-{cartilages}{warning}.stl"
