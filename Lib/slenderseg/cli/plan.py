"""Plan a harvest for an ear or a nose: where to cut, and whether there is enough."""

from argparse import ArgumentParser, Namespace

from slenderseg import api
from slenderseg.cli import console


def add_arguments(parser: ArgumentParser) -> None:
    console.add_ct(parser)
    console.add_segmentation(parser)
    console.add_output(parser)
    parser.add_argument("--technique", required=True, help="nagata, brent, firmin, rhinoplasty, or a technique file")
    sides = {"type": str.lower, "choices": ["left", "right"]}
    parser.add_argument("--ear", **sides, help="the ear to be built")  # type: ignore[arg-type]
    parser.add_argument("--ear-height", type=float, metavar="MM", help="of the healthy ear")
    parser.add_argument("--ear-width", type=float, metavar="MM", help="of the healthy ear")
    parser.add_argument("--helix", type=float, metavar="MM", help="its length; by default from the ear's height")
    parser.add_argument("--age", type=float, metavar="YEARS", help="by default from the DICOM headers")
    parser.add_argument("--donor-side", **sides, help="in place of the technique's")  # type: ignore[arg-type]
    parser.add_argument("--graft", action="append", default=[], metavar="LxWxT", help="in mm, for a nose; repeat it")


def run(options: Namespace) -> int:
    result = api.plan(
        options.ct,
        options.segmentation,
        options.output,
        technique=options.technique,
        ear=options.ear,
        ear_height_mm=options.ear_height,
        ear_width_mm=options.ear_width,
        helix_mm=options.helix,
        age_years=options.age,
        donor_side=options.donor_side,
        grafts=options.graft,
        series=options.series,
        progress=console.show_progress,
    )
    console.clear_progress()
    print(*result.summary, *(f"  Caution: {caution}" for caution in result.cautions), sep="\n")
    print(f"See {result.folder / 'plan.html'}")
    return 0
