"""A plan's record in words, the same in the panel, the report and the terminal."""

from slenderseg.harvest.pieces import listed
from slenderseg.harvest.record import Record

VERDICT_WORDS = {"fits": "Fits", "marginal": "Marginal", "short": "Short", "cannot_tell": "Cannot tell"}
VERDICT_COLOURS = {"fits": "#bfe6c3", "marginal": "#ffe29a", "short": "#f7b9b3", "cannot_tell": "#d5d9e0"}
OUT_OF_DATE = "Out of date: the segmentation has changed since this plan was made. Do not use it; plan again."
_PIECE_COLOURS = ("#2f7fe0", "#f08a1c", "#2fae5b", "#c44fd0", "#d9c400", "#19b5c2", "#e0507a")


def colour_of_piece(index: int) -> str:
    return _PIECE_COLOURS[index % len(_PIECE_COLOURS)]


def title_of(record: Record) -> str:
    built = f"{record['ear'].upper()} ear" if record["ear"] else "Nose"
    donor = f", from the patient's {record['donor_side'].upper()} chest" if record["donor_side"] else ""
    return f"{built}{donor} ({record['technique']})"


def verdict_of(record: Record) -> str:
    """Of a plan, or of its other side."""
    verdict = record["verdict"]
    pieces = [piece for piece in record["pieces"] if piece["verdict"] == verdict]
    if verdict == "fits":
        return f"Fits, with at least {min(piece['spare_mm'] for piece in pieces):.0f} mm to spare in each piece."
    if verdict == "short":
        return f"Short: {listed(piece['name'] + ' by ' + _lack(piece) for piece in pieces)}."
    names = listed(piece["name"] for piece in pieces)
    if verdict == "marginal":
        return f"Marginal: the spare is less than our error for {names}."
    return f"Cannot tell: too little can be seen of the cartilage for {names}."


def faults_of(record: Record) -> list[str]:
    """Why each piece that does not fit does not, and what could be done."""
    unfit = [piece for piece in record["pieces"] if not piece["feasible"]]
    return [" ".join([f"{piece['name'].capitalize()}: {piece['reason']}", *piece["offers"]]) for piece in unfit]


def size_of(piece: Record) -> str:
    return " x ".join(f"{round(mm, 1):g}" for mm in piece["needed_mm"].values())


def stretches_of(piece: Record) -> str:
    return ", ".join(f"{s['cartilage']}: {s['length_mm']:.0f}" for s in piece["stretches"]) or "none"


def spare_of(piece: Record) -> str:
    return "unknown" if piece["verdict"] == "cannot_tell" else f"{piece['spare_mm']:+.1f}"


def _lack(piece: Record) -> str:
    if piece["spare_mm"] < 0 and piece["spare_mm"] != piece["spare_across_mm"]:
        return f"{-piece['spare_mm']:.3g} mm" if piece["spare_mm"] > -2 else f"{-piece['spare_mm']:.0f} mm"
    return f"{-piece['spare_across_mm']:.1f} mm across"
