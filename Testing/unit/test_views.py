import numpy as np
import pytest
from PIL import Image

from slenderseg.cartilage.views import write_text


def inked_width(x, anchor):
    picture = Image.new("RGB", (200, 40), "grey")
    write_text(picture, (x, 20), "R10?", 14, "white", anchor)
    return np.ptp(np.nonzero((np.asarray(picture) > 200).all(2))[1])


@pytest.mark.parametrize(("x", "anchor"), [(12, "rm"), (188, "lm")])
def test_a_name_at_the_edge_of_a_picture_is_drawn_whole(x, anchor):
    assert inked_width(x, anchor) == inked_width(100, anchor)
