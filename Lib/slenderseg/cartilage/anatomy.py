"""Names and label values of the 20 costal cartilages. L is the patient's left, +x in LPS."""

PER_SIDE = 10
NAMES = tuple(f"{side}{number}" for side in "LR" for number in range(1, PER_SIDE + 1))
LABELS = {name: label for label, name in enumerate(NAMES, start=1)}
IGNORED = 255
"""Label of voxels that count neither for nor against a model."""
CALCIFIED_HU = 187.5


def number_of(name: str) -> int:
    return int(name[1:])


def opposite(name: str) -> str:
    return {"L": "R", "R": "L"}[name[0]] + name[1:]
