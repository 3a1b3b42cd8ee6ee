"""Names and label values of the 20 costal cartilages. L is the patient's left, +x in LPS."""

PER_SIDE = 10
FIRST_FREE = 8
"""From this number on, a cartilage usually ends in a thin tip and not at the sternum."""
NAMES = tuple(f"{side}{number}" for side in "LR" for number in range(1, PER_SIDE + 1))
LABELS = {name: label for label, name in enumerate(NAMES, start=1)}
IGNORED = 255
"""Label of voxels that count neither for nor against a model."""
CALCIFIED_HU = 187.5
_COLOURS = ("f0645a", "5ac864", "649bff", "f0dc3c", "dc6edc", "3cdcdc", "ff9628", "aaf096", "aa8cff", "ffaabe")


def number_of(name: str) -> int:
    return int(name[1:])


def opposite(name: str) -> str:
    return {"L": "R", "R": "L"}[name[0]] + name[1:]


def colour_of(name: str) -> tuple[float, float, float]:
    """The same for both sides, and far from the neighbours'."""
    red, green, blue = (part / 255 for part in bytes.fromhex(_COLOURS[number_of(name) - 1]))
    return red, green, blue


def tint_of(name: str) -> tuple[float, float, float]:
    """Lighter, for lines and text that must show on the cartilage's own colour."""
    red, green, blue = ((1 + part) / 2 for part in colour_of(name))
    return red, green, blue
