"""What the surgeon asks for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from slenderseg.errors import InputError
from slenderseg.harvest.technique import EarRules, Graft, NoseRules, Technique

SIDE_WORDS = {"L": "left", "R": "right"}
GraftSize = str | Sequence[float]


@dataclass(frozen=True)
class Request:
    technique: Technique
    ear: str | None = None
    """The ear to be built: left or right. The sizes are the healthy ear's."""
    ear_height_mm: float | None = None
    ear_width_mm: float | None = None
    helix_mm: float | None = None
    age_years: float | None = None
    donor_side: str | None = None
    graft_sizes: Sequence[GraftSize] = ()

    def __post_init__(self) -> None:
        # Lists, as JSON gives them back, so that a stored request equals the one that was made.
        sizes = [size if isinstance(size, str) else list(size) for size in self.graft_sizes]
        object.__setattr__(self, "graft_sizes", sizes)
        for what, side in (("ear", self.ear), ("donor side", self.donor_side)):
            if side not in (None, *SIDE_WORDS.values()):
                raise InputError(f"The {what} is {side!r}. Give left or right.")
        # The lower limits catch centimetres given for millimetres.
        _check("The ear's height", self.ear_height_mm, 15, 150)
        _check("The ear's width", self.ear_width_mm, 11, 100)
        _check("The helix", self.helix_mm, 15, 400)
        _check("The age", self.age_years, 0.1, 120, "years")
        rules, name = self.technique.rules, self.technique.name
        if isinstance(rules, NoseRules):
            if any((self.ear, self.ear_height_mm, self.ear_width_mm, self.helix_mm)):
                raise InputError(f"{name} builds a nose. Leave out the ear and its sizes, or choose an ear technique.")
            _ = self.grafts
        elif not (self.ear and self.ear_height_mm and self.ear_width_mm):
            raise InputError(
                f"{name} needs the ear to be built (left or right), and the healthy ear's height and width."
            )
        elif self.ear_width_mm > self.ear_height_mm:
            raise InputError("The ear is wider than it is high. Check that height and width are not swapped.")
        elif self.graft_sizes:
            raise InputError(f"{name} builds an ear. Leave out the grafts, or choose rhinoplasty.")
        elif self.helix_mm and not any(strip.name == "helix" for strip in rules.strips):
            raise InputError(f"{name} has no piece named helix. Leave out the helix, or add it to the technique file.")

    @property
    def side(self) -> str | None:
        """The donor side, L or R. None for a nose that may come from either."""
        return self.donor_side[0].upper() if self.donor_side else self.usual_side

    @property
    def usual_side(self) -> str | None:
        """The side that the technique takes, L or R. None for a nose."""
        rules = self.technique.rules
        if isinstance(rules, EarRules):
            return "L" if (self.ear == "left") == (rules.donor_side == "same") else "R"
        return None

    @property
    def grafts(self) -> tuple[Graft, ...]:
        asked = tuple(_graft(f"graft {number}", size) for number, size in enumerate(self.graft_sizes, start=1))
        return asked or getattr(self.technique.rules, "grafts", ())


def _graft(name: str, size: GraftSize) -> Graft:
    try:
        parts = (
            re.split("[x\N{MULTIPLICATION SIGN}*]", size.lower().removesuffix("mm")) if isinstance(size, str) else size
        )
        length, width, thickness = (float(str(part).replace(",", ".")) for part in parts)
    except ValueError:
        raise InputError(f"The graft {size!r} is not length x width x thickness in mm. Give it like 35x7x3.") from None
    for mm in (length, width, thickness):
        _check(f"A size of the graft {size!r}", mm, 0.1, 300)
    if length < max(width, thickness):
        raise InputError(f"The graft {size!r} is wider or thicker than it is long. Give its length first, like 35x7x3.")
    return Graft(name, length, width, thickness)


def _check(what: str, value: float | None, lowest: float, highest: float, unit: str = "mm") -> None:
    if value is not None and not lowest <= value <= highest:
        raise InputError(f"{what} is {value:g} {unit}. Give a value from {lowest:g} to {highest:g} {unit}.")
