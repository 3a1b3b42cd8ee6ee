"""The page that goes to theatre. It holds its own pictures, and loads nothing."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from slenderseg.cartilage.anatomy import number_of
from slenderseg.cartilage.counting import count_in_words
from slenderseg.harvest import drawings, pictures, wording
from slenderseg.harvest.markup import Content, bullets, picture, table, tag
from slenderseg.harvest.meshes import Mesh
from slenderseg.harvest.planning import Plan
from slenderseg.harvest.record import Record

_DISTANCES = ("from_junction_mm", "from_midline_mm", "from_notch_mm", "below_notch_mm")


def report_of(plan: Plan, record: Record, meshes: dict[str, Mesh], scan_name: str) -> str:
    patient, title = record["patient"], wording.title_of(record)
    who = f"Patient ID: {patient['id'] or 'not known'} | Scan: {scan_name}, {patient['scan_date'] or 'date not known'}"
    # A table's head is printed on every page, so no loose sheet lacks its patient and side.
    head = tag("th", tag("div", wording.OUT_OF_DATE, id="out-of-date", hidden=""), f"{who} | ", tag("b", title))
    sections = [*_summary(record), *_cuts(plan, record, meshes), *_base(plan), *_profiles(plan)]
    sections += [*_comparison(record), *_donor_site(plan, record), *_figures(plan, record)]
    page = tag(
        "html",
        tag(
            "head",
            tag("meta", charset="utf-8"),
            tag("title", f"Harvest plan: {title}"),
            tag("style", Path(__file__).with_suffix(".css").read_text(encoding="utf-8")),
        ),
        tag("body", tag("table", tag("thead", tag("tr", head)), tag("tr", tag("td", *sections)), class_="page")),
        lang="en",
    )
    return "<!DOCTYPE html>\n" + tostring(page, "unicode", "html")


def _summary(record: Record) -> Iterator[Element]:
    asked = record["request"]
    yield tag("h1", wording.title_of(record))
    if record["ear"]:
        helix = f", with a helix of {asked['helix_mm']:g} mm" if asked["helix_mm"] else ""
        yield tag("p", f"To match a healthy ear of {asked['ear_height_mm']:g} x {asked['ear_width_mm']:g} mm{helix}.")
    colour = wording.VERDICT_COLOURS[record["verdict"]]
    verdict = tag("p", wording.verdict_of(record))
    yield tag("div", verdict, bullets(record["cautions"]), class_="verdict", style=f"background: {colour}")
    yield tag("p", count_in_words(record["count_rests_on"]))
    yield tag("p", "For research. Not a certified medical device.", class_="note")
    yield tag("h2", "Pieces")
    yield _pieces(record["pieces"], is_planned=True)
    for piece in (piece for piece in record["pieces"] if piece["offers"]):
        yield tag("div", tag("h3", f"Options for the {piece['name']}"), bullets(piece["offers"]), class_="whole")


def _pieces(pieces: list[Record], is_planned: bool) -> Element:
    def row(index: int, piece: Record) -> list[Content]:
        swatch = [tag("span", class_="swatch", style=f"background: {wording.colour_of_piece(index)}")] * is_planned
        colour = wording.VERDICT_COLOURS[piece["verdict"]]
        return [
            tag("span", *swatch, piece["name"], class_="mark"),
            tag("span", wording.size_of(piece), class_="mark"),
            wording.stretches_of(piece),
            tag("span", wording.VERDICT_WORDS[piece["verdict"]], class_="mark", style=f"background: {colour}"),
            wording.spare_of(piece),
            piece["reason"],
        ]

    columns = "Piece", "Needs, mm", "Cut, mm", "Verdict", "Spare, mm", "Why"
    return table(columns, (row(*numbered) for numbered in enumerate(pieces)))


def _cuts(plan: Plan, record: Record, meshes: dict[str, Mesh]) -> Iterator[Element]:
    if not plan.cuts:
        return
    title = "Cuts" if plan.feasible else "The best cuts, which do not make a whole plan"
    front = picture(
        pictures.front_picture(plan, meshes), "The cartilages and cuts from the front", style="width: 150mm"
    )
    yield tag("div", tag("h2", title + ", some moved by hand" * bool(plan.moved)), front, class_="whole")
    columns = "Cut", "Cartilage", "For", "End", "From junction", "From midline", "From notch", "Below notch"
    rows = (
        [
            str(cut["number"]),
            f"{cut['cartilage']} ({record['donor_side']})",
            ", ".join(cut["pieces"]),
            cut["end"],
            *(_shown(cut[key], "not seen") for key in _DISTANCES),
        ]
        for cut in record["cuts"]
    )
    note = (
        "Millimetres, to the middle of the cartilage. From the costochondral junction: along the cartilage. From the "
        "midline and the sternal notch: in a straight line, not over the skin. Breathing and position shift these two."
    )
    yield tag("div", table(columns, rows), tag("p", note, class_="note"), class_="whole")
    yield picture(pictures.wall_picture(plan, meshes), "The cuts on the unfolded CT")


def _base(plan: Plan) -> Iterator[Element]:
    layout, ear = plan.pieces[0].layout, str(plan.request.ear)
    if not plan.plate or not layout or not plan.pieces[0].stretches:
        return
    is_outer = ((layout.pose[3] > 0) == plan.plate.is_right_handed) == (ear == "left")
    face = (
        "outer face becomes the ear's visible side"
        if is_outer
        else "deep face becomes the ear's visible side, so turn the outline over"
    )
    yield tag(
        "div",
        tag("h2", "The base"),
        picture(pictures.base_picture(plan, plan.plate, layout), "The base on its cartilages", style="width: 140mm"),
        tag(
            "p",
            f"Darker is thicker, and red is calcified. {layout.uncovered_pct:.0f}% of the outline is uncovered, and "
            f"the median thickness is {layout.thickness_mm:.1f} mm. The cartilage's {face}.",
        ),
        drawings.template(*plan.pieces[0].needed_mm[:2], ear),
        tag(
            "p",
            "A general ear shape, not this patient's. Print at 100%, and check the bar with a ruler.",
            class_="note",
        ),
        class_="whole",
    )


def _profiles(plan: Plan) -> Iterator[Element]:
    donors = [d for name, d in plan.site.donors.items() if any(name in piece.sources for piece in plan.pieces)]
    if donors:
        key = "Millimetres. Solid: width. Dashed: thickness. Red: calcified share. Grey: the stumps that stay."
        first, *rest = (drawings.profile(plan, d, max(one.length_mm for one in donors)) for d in donors)
        yield tag("div", tag("h2", "Profiles"), tag("p", key, class_="note"), first, class_="whole")
        yield from rest


def _comparison(record: Record) -> Iterator[Element]:
    if other := record["other_side"]:
        side = "right" if record["donor_side"] == "left" else "left"
        text = f"{wording.verdict_of(other)} This plan does not use it. To do so, choose it as the donor side."
        heading = tag("h2", f"For comparison only: the {side} side")
        yield tag("div", heading, tag("p", text), _pieces(other["pieces"], is_planned=False), class_="whole")
    if record["ranking"]:
        columns = "Rank", "Cartilage", "Along it, mm", "Bend, mm", "Core, mm", "Calcified, %", "Depth, mm", "Holds"
        rows = (
            [
                str(rank),
                one["cartilage"],
                f"{one['from_mm']:.0f} to {one['to_mm']:.0f}",
                f"{one['bend_mm']:.1f}" + ", curved" * (not one["straight"]),
                f"{one['core_width_mm']:.1f} x {one['core_thickness_mm']:.1f}",
                f"{one['calcified_pct']:.0f}" + ", not clear" * (not one["clear"]),
                _shown(one["depth_mm"], "not seen"),
                ", ".join(one["holds"]) or "not the longest graft",
            ]
            for rank, one in enumerate(record["ranking"], start=1)
        )
        yield tag("div", tag("h2", "The best stretch of each cartilage"), table(columns, rows), class_="whole")


def _donor_site(plan: Plan, record: Record) -> Iterator[Element]:
    technique, girth = plan.request.technique, plan.site.girth
    chest = f"{'at least ' * girth.is_lower_bound}{girth.circumference_mm / 10:.1f} cm" if girth else "not seen"
    youngest, smallest = technique.youngest_age_years, technique.smallest_chest_mm
    rows = [
        [
            "Age",
            f"{plan.age_years:.3g} years" if plan.age_years else "not known",
            f"{youngest:g} years or more" if youngest else "",
        ],
        ["Chest circumference at the xiphoid", chest, f"{smallest / 10:g} cm or more" if smallest else ""],
    ]
    for side, size in record["chest"]["synchondrosis_6_7"].items():
        found = f"{size['width_mm']:.0f} mm wide, {size['height_mm']:.0f} mm high" if size else "none found"
        rows.append([f"6-7 synchondrosis, {side}", found, ""])
    tape = [picture(pictures.girth_picture(plan, girth), "The chest at the xiphoid")] if girth else []
    facts = tag("div", table(("", "This patient", f"{technique.name} asks for"), rows), *tape, class_="beside")
    yield tag("div", tag("h2", "The donor site"), facts, class_="whole")
    columns = "Cartilage", "Status", "Length", "Width", "Thickness", "Longest straight", "Depth", "Calcified, % (grade)"
    lower = {name: one for name, one in record["cartilages"].items() if number_of(name) >= 5}
    donors = table(
        (*columns, "Confidence"),
        ([name, plan.site.cartilages[name].status_in_words, *_measures(c), _trust(c)] for name, c in lower.items()),
    )
    note = (
        "Millimetres. Width, thickness and depth under the skin are medians. Grades 1 to 4 are quarters of the volume."
    )
    yield tag("div", donors, tag("p", note, class_="note"), class_="whole")


def _measures(cartilage: Record) -> list[str]:
    if "length_mm" not in cartilage:
        return [""] * 6
    return [
        "over " * (cartilage["status"] == "truncated") + _shown(cartilage["length_mm"]),
        f"{cartilage['width_mm']:.1f}",
        f"{cartilage['thickness_mm']:.1f}",
        _shown(cartilage["longest_straight"]["length_mm"]),
        _shown(cartilage["depth_mm"], "not seen"),
        f"{cartilage['calcified_pct']:.0f} ({cartilage['calcification_grade']})",
    ]


def _trust(cartilage: Record) -> str:
    figure = "" if cartilage["confidence"] is None else f"{cartilage['confidence']:.2f}"
    return "reviewed" if cartilage["reviewed"] else figure + " ?" * bool(cartilage["doubts"])


def _figures(plan: Plan, record: Record) -> Iterator[Element]:
    figures = plan.request.technique.figures
    texts = [(f"{figure.key.replace('_', ' ')}: {figure.value}", figure.source) for figure in figures]
    yield tag("h2", "The figures behind this plan")
    if sourced := [f"{text} ({source})" for text, source in texts if source]:
        yield tag("h3", "Sourced")
        yield bullets(sourced)
    yield tag("h3", "Unconfirmed defaults")
    yield tag("p", "; ".join(text for text, source in texts if not source) + ".")
    made = (
        f"Made {record['made'][:16].replace('T', ' ')} by SlenderSeg {record['software_version']}, from segmentation "
        f"{record['segmentation_sha256'][:12]}. Any later edit of the segmentation puts this plan out of date."
    )
    yield tag("p", made, class_="note")


def _shown(value: float | None, otherwise: str = "") -> str:
    return otherwise if value is None else f"{value:.0f}"
