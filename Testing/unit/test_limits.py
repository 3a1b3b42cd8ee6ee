"""Each file here holds almost none of what its header promises, so only the header can have been read."""

import struct

import pytest
import SimpleITK as sitk
from PIL import Image

from slenderseg.cartilage.label_files import read_segmentation
from slenderseg.errors import InputError
from slenderseg.io.frames import read_frame
from slenderseg.io.volumes import read_ct, read_volume, write_volume
from support.dicom_series import edit_series, write_series

SMALL = sitk.Image(4, 4, 5, sitk.sitkInt16)


@pytest.mark.parametrize("read", [read_ct, read_segmentation])
@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("a.nrrd", b"sizes: 4 4 5", b"sizes: 2000 2000 2000"),
        ("a.mha", b"DimSize = 4 4 5", b"DimSize = 2000 2000 2000"),
        ("a.nii", struct.pack("<4h", 3, 4, 4, 5), struct.pack("<4h", 3, 2000, 2000, 2000)),
        ("a.mha", b"ElementSpacing = 1 1 1", b"ElementSpacing = 700 700 1250"),
    ],
    ids=["nrrd", "mha", "nifti", "micrometres"],
)
def test_a_volume(tmp_path, read, name, old, new):
    sitk.WriteImage(SMALL, str(tmp_path / name))
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes().replace(old, new))
    with pytest.raises(InputError, match=r"too large.* the limit is"):
        read(tmp_path / name)


def test_each_layer_of_a_segmentation_counts(tmp_path):
    path = tmp_path / "a.seg.nrrd"
    sitk.WriteImage(sitk.Compose([SMALL, SMALL]), str(path))
    path.write_bytes(path.read_bytes().replace(b"sizes: 2 4 4 5", b"sizes: 20 1000 1000 1000"))
    with pytest.raises(InputError, match="1000 x 1000 x 1000 x 20 voxels"):
        read_segmentation(path)


@pytest.mark.parametrize(
    "claims",
    [
        {"Rows": 30000, "Columns": 30000, "PixelSpacing": [0.01, 0.01]},
        {"NumberOfFrames": 2_000_000_000},
        {"PixelSpacing": [900, 900]},
    ],
)
def test_a_series(tmp_path, claims):
    write_series(SMALL, tmp_path)
    edit_series(tmp_path, lambda header: header.update(claims))
    with pytest.raises(InputError, match=r"too large.* the limit is"):
        read_ct(tmp_path)


@pytest.mark.parametrize("pillow_limit", [Image.MAX_IMAGE_PIXELS, None])
def test_a_frame(tmp_path, monkeypatch, pillow_limit):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", pillow_limit)
    path = tmp_path / "a.bmp"
    Image.new("L", (7, 9)).save(path)
    path.write_bytes(path.read_bytes().replace(struct.pack("<2i", 7, 9), struct.pack("<2i", 14000, 14000)))
    with pytest.raises(InputError, match="too large: the limit is"):
        read_frame(path)


def test_the_segmentation_of_a_wide_mosaic_is_not_taken_for_metres(tmp_path):
    write_volume(tmp_path / "a.seg.nrrd", sitk.Image(5000, 4, 1, sitk.sitkUInt8))
    assert read_volume(tmp_path / "a.seg.nrrd", is_picture=True).GetWidth() == 5000
