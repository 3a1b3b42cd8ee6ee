from dataclasses import replace

import torch

from slenderseg.cartilage.checks import UNSURE_EXTENT
from slenderseg.cartilage.findings import examine
from slenderseg.networks import cartilage_inference
from slenderseg.networks.following import followed
from slenderseg.networks.model_file import load_model


def cartilages_in(ct, network):
    segmented = cartilage_inference.segment_cartilages(ct, network, torch.device("cpu"))
    return examine(ct, segmented.segmentation).cartilages


def test_a_cartilage_that_the_refiner_did_not_follow_is_drawn_in_doubt(phantom, monkeypatch):
    def without_l4(*arguments):
        fine = followed(*arguments)
        del fine.sureness["L4"]
        return replace(fine, tracks=[track for track in fine.tracks if track.name != "L4"])

    monkeypatch.setattr(cartilage_inference, "followed", without_l4)
    cartilages = cartilages_in(phantom.ct, load_model().network)
    assert cartilages["L4"].volume_ml
    assert cartilages["L4"].doubts == (UNSURE_EXTENT,)
    assert cartilages["L4"].confidence < 0.5
    assert not cartilages["R4"].doubts


def test_a_model_without_a_refiner_is_not_doubted_for_that(phantom):
    network = load_model().network
    network.refiner = None
    fourth = cartilages_in(phantom.ct, network)["L4"]
    assert fourth.volume_ml
    assert not fourth.doubts
