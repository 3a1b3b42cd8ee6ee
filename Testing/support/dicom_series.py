"""Write a volume as a DICOM CT series, in the forms that scanners and archives give it."""

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate, generate_frames

_FUNCTIONAL_GROUPS = {
    "PlanePositionSequence": ["ImagePositionPatient"],
    "PlaneOrientationSequence": ["ImageOrientationPatient"],
    "PixelMeasuresSequence": ["PixelSpacing"],
    "PixelValueTransformationSequence": ["RescaleIntercept", "RescaleSlope"],
}
_WRITTEN_BY_GDCM = {uid.JPEGLosslessSV1: "JPEG", uid.JPEG2000Lossless: "JPEG2000"}


def write_series(image, folder, prefix="slice", **overrides):
    """Gives the series' UID. File names sort in another order than the slices."""
    folder.mkdir(parents=True, exist_ok=True)
    series, study, space = uid.generate_uid(), uid.generate_uid(), uid.generate_uid()
    direction = np.reshape(image.GetDirection(), (3, 3))
    for index, pixels in enumerate(sitk.GetArrayViewFromImage(image)):
        header = Dataset()
        header.file_meta = FileMetaDataset()
        header.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        header.update(
            {
                "SOPClassUID": uid.CTImageStorage,
                "SOPInstanceUID": uid.generate_uid(),
                "StudyInstanceUID": study,
                "SeriesInstanceUID": series,
                "FrameOfReferenceUID": space,
                "Modality": "CT",
                "PatientName": "Phantom^Chest",
                "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
                "ImagePositionPatient": np.round(image.TransformIndexToPhysicalPoint((0, 0, index)), 4).tolist(),
                "ImageOrientationPatient": np.round(direction.T[:2].ravel(), 7).tolist(),
                "PixelSpacing": np.round(image.GetSpacing()[1::-1], 6).tolist(),
                "RescaleIntercept": -1024,
                "RescaleSlope": 1,
            }
            | overrides
        )
        header.set_pixel_data((pixels + 1024).astype(np.int16), "MONOCHROME2", 16)
        header.save_as(folder / f"{prefix}{index}.dcm", enforce_file_format=True)
    return series


def edit_series(folder, change):
    for path in sorted(folder.glob("*.dcm")):
        header = pydicom.dcmread(path)
        change(header)
        header.save_as(path)


def write_scan(folder, shown, heights_mm, tilt_degrees=0, **overrides):
    """Slices of 60 x 50 pixels at these table positions. `shown` gives the HU at world points."""
    angle = np.radians(tilt_degrees)
    axes = np.array([(1, 0, 0), (0, np.cos(angle), -np.sin(angle))])
    within = (np.indices((50, 60)).transpose(1, 2, 0)[..., ::-1] * (0.8, 1.0)) @ axes
    corners = [np.array((0, 0, height)) - within[25, 30] for height in heights_mm]
    image = sitk.GetImageFromArray(np.stack([shown(corner + within) for corner in corners]).astype(np.int16))
    geometry = {"ImageOrientationPatient": axes.round(7).ravel().tolist(), "PixelSpacing": [1.0, 0.8]}
    write_series(image, folder, **geometry | overrides)

    def place(header):
        header.ImagePositionPatient = corners[round(header.ImagePositionPatient[2])].round(4).tolist()

    edit_series(folder, place)


def join_frames(paths, target, sop_class=uid.EnhancedCTImageStorage, shared=True):
    """Replace these slices by one multi-frame file."""
    headers = [pydicom.dcmread(path) for path in paths]
    joined, common, groups = headers[0], Dataset(), [Dataset() for _ in headers]
    for sequence, keywords in _FUNCTIONAL_GROUPS.items():
        for header, group in zip(headers, groups, strict=True):
            item = Dataset()
            item.update({keyword: header.pop(keyword).value for keyword in keywords})
            setattr(common if shared and sequence != "PlanePositionSequence" else group, sequence, [item])
    joined.SharedFunctionalGroupsSequence, joined.PerFrameFunctionalGroupsSequence = [common], groups
    joined.NumberOfFrames, joined.PixelData = len(headers), b"".join(header.PixelData for header in headers)
    joined.SOPClassUID = joined.file_meta.MediaStorageSOPClassUID = sop_class
    for path in paths:
        path.unlink()
    joined.save_as(target)


def recode(path, syntax):
    """Store a file in another transfer syntax."""
    header = pydicom.dcmread(path)
    if syntax in _WRITTEN_BY_GDCM:
        frames = []
        for pixels in header.pixel_array.reshape(-1, header.Rows, header.Columns):
            sitk.WriteImage(sitk.GetImageFromArray(pixels), str(path), True, compressor=_WRITTEN_BY_GDCM[syntax])
            packed = pydicom.dcmread(path)
            assert packed.file_meta.TransferSyntaxUID == syntax
            frames += generate_frames(packed.PixelData, number_of_frames=1)
        header.PixelData = encapsulate(frames)
        header["PixelData"].VR = "OB"
    elif syntax.is_compressed:
        header.compress(syntax)
    elif not syntax.is_little_endian:
        header.PixelData = header.pixel_array.byteswap().tobytes()
    header.file_meta.TransferSyntaxUID = syntax
    pydicom.dcmwrite(path, header)
