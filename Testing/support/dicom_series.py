"""Write a volume as a DICOM CT series."""

import numpy as np
import SimpleITK as sitk
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid


def write_series(image, folder, prefix="slice", **overrides):
    """Gives the series' UID. File names sort in another order than the slices."""
    folder.mkdir(parents=True, exist_ok=True)
    series, study = generate_uid(), generate_uid()
    direction = np.reshape(image.GetDirection(), (3, 3))
    for index, pixels in enumerate(sitk.GetArrayViewFromImage(image)):
        header = Dataset()
        header.file_meta = FileMetaDataset()
        header.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        header.update(
            {
                "SOPClassUID": CTImageStorage,
                "SOPInstanceUID": generate_uid(),
                "StudyInstanceUID": study,
                "SeriesInstanceUID": series,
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
