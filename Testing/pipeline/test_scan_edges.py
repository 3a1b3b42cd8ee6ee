import pytest
import SimpleITK as sitk
import torch

from slenderseg.cartilage.anatomy import LABELS
from slenderseg.cartilage.checks import GLIMPSED
from slenderseg.cartilage.findings import examine
from slenderseg.networks.cartilage_inference import segment_cartilages
from slenderseg.networks.model_file import load_model

MUSCLE_HU = 40


@pytest.mark.parametrize(("edge_below_rib_mm", "may_show"), [(7, True), (-2, False)])
def test_a_9th_that_no_network_sees_may_show_only_if_its_rib_ends_in_the_scan(phantom, edge_below_rib_mm, may_show):
    hidden = sitk.Mask(phantom.ct, sitk.BinaryDilate(phantom.labels == LABELS["L9"], (1, 1, 1)) == 0, MUSCLE_HU)
    edge_mm = phantom.lines_mm["L9"][0] - (0, 0, edge_below_rib_mm)
    ct = hidden[:, :, hidden.TransformPhysicalPointToIndex(edge_mm.tolist())[2] :]
    ninth = examine(ct, segment_cartilages(ct, load_model().network, torch.device("cpu")).segmentation).cartilages["L9"]
    assert not ninth.volume_ml
    assert (GLIMPSED in ninth.doubts) == may_show
