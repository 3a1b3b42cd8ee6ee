import numpy as np
import pytest

from slenderseg.cartilage import curves
from slenderseg.cartilage.checks import UNSURE_EXTENT, UNSURE_NUMBER
from slenderseg.cartilage.review import CONFIDENCE_TAG, DOUBTS_TAG
from slenderseg.networks.confidence import Evidence
from slenderseg.networks.guides import guides_below
from slenderseg.networks.tracking import Guide, split_at_hairpins


def guide(name, *corners):
    return Guide(name, curves.every(np.array(corners, float), 1.0))


def test_a_line_up_one_cartilage_and_down_the_next_becomes_two_from_their_ribs():
    parts = split_at_hairpins(guide("L6", (100, 0, -70), (20, 0, 0), (90, 0, -35)), 1.0)
    assert [part.line_mm[0].round().tolist() for part in parts] == [[100, 0, -70], [90, 0, -35]]
    assert len(split_at_hairpins(guide("L7", (120, 0, -80), (90, 0, -90), (10, 0, 0)), 1.0)) == 1


def test_a_tenth_is_sought_below_the_ninth_but_not_beyond_the_scan():
    ninth = guide("R9", (-126, 70, -141), (-100, 20, -141))
    (tenth,) = guides_below([ninth], np.array([[-200, -200, -200], [200] * 3]), 1.0)
    assert tenth.name == "R10"
    assert np.linalg.norm(tenth.line_mm[0] - (-127, 91, -161)) < 5
    assert not guides_below([ninth], np.array([[-200, -200, -150], [200] * 3]), 1.0)


@pytest.mark.parametrize(
    ("evidence", "doubts", "confidence"),
    [
        (Evidence(0.98, 1.0, 0.9, 0), "", "0.90"),
        (Evidence(0.98, 0.6, 0.9, 0), UNSURE_NUMBER, "0.60"),
        (Evidence(0.98, 1.0, 0.5, 0), UNSURE_EXTENT, "0.50"),
        (Evidence(0.98, 1.0, 0.9, 10), UNSURE_EXTENT, "0.55"),
    ],
)
def test_each_kind_of_disagreement_lowers_confidence_and_names_its_doubt(evidence, doubts, confidence):
    assert evidence.tags() == {DOUBTS_TAG: doubts, CONFIDENCE_TAG: confidence}
