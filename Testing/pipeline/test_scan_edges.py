import pytest
import SimpleITK as sitk
import torch

from slenderseg.cartilage.anatomy import LABELS
from slenderseg.cartilage.checks import GLIMPSED
from slenderseg.cartilage.findings import examine
from slenderseg.networks.cartilage_inference import segment_cartilages
from slenderseg.networks.model_file import load_model

MUSCLE_HU = 40


def with_hidden(phantom, names, edge_below_rib_mm):
    """What is said of them, in a scan that ends near the last one's rib."""
    ct = phantom.ct
    for name in names:
        ct = sitk.Mask(ct, sitk.BinaryDilate(phantom.labels == LABELS[name], (1, 1, 1)) == 0, MUSCLE_HU)
    edge_mm = phantom.lines_mm[names[-1]][0] - (0, 0, edge_below_rib_mm)
    ct = ct[:, :, ct.TransformPhysicalPointToIndex(edge_mm.tolist())[2] :]
    cartilages = examine(ct, segment_cartilages(ct, load_model().network, torch.device("cpu")).segmentation).cartilages
    return [cartilages[name] for name in names]


@pytest.mark.parametrize("names", [["L9"], ["L9", "L10"]])
@pytest.mark.parametrize(("edge_below_rib_mm", "may_show"), [(7, True), (-2, False)])
def test_one_that_no_network_sees_may_show_only_if_its_rib_ends_in_the_scan(
    phantom, names, edge_below_rib_mm, may_show
):
    hidden = with_hidden(phantom, names, edge_below_rib_mm)
    assert not any(cartilage.volume_ml for cartilage in hidden)
    assert (GLIMPSED in hidden[-1].doubts) == may_show
