"""The Hounsfield units of DICOM slices, however they are stored."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from slenderseg.errors import InputError
from slenderseg.io.dicom_headers import DicomFile, Slice
from slenderseg.io.geometry import AIR_HU
from slenderseg.io.native import captured_native_errors

_HIGHEST_HU = 32767
_LIKE_AIR_HU = -900


def hounsfield_of(slices: Sequence[Slice]) -> np.ndarray:
    """Indexed (slice, row, column). Padding is air, and metal beyond 16 bits stays at their top."""
    places: dict[DicomFile, list[int]] = defaultdict(list)
    for index, one in enumerate(slices):
        places[one.file].append(index)
    volume = np.empty((len(slices), *slices[0].file.shape[1:]), np.int16)
    for file, indices in places.items():
        read = _decoded if file.plain_offset is None else _plain
        for index, values in zip(indices, read(file, [slices[index] for index in indices]), strict=True):
            np.clip(_without_padding(values, slices[index]), AIR_HU, _HIGHEST_HU, out=volume[index], casting="unsafe")
    return volume


def _plain(file: DicomFile, slices: list[Slice]) -> Iterator[np.ndarray]:
    """Several times as fast as GDCM, which parses each header again."""
    _, rows, columns = file.shape
    spare_bits = 16 - file.bits_stored
    with file.path.open("rb") as stream:
        for one in slices:
            stream.seek((file.plain_offset or 0) + 2 * rows * columns * one.frame)
            stored = np.frombuffer(stream.read(2 * rows * columns), "<i2" if file.is_signed else "<u2")
            if spare_bits:  # They may hold an overlay, or lack the sign.
                stored = stored << spare_bits >> spare_bits
            slope, intercept = one.rescale
            if slope == 1 and intercept.is_integer():
                yield np.add(stored, int(intercept), dtype=np.int32).reshape(rows, columns)
            else:
                yield (stored * slope + intercept).reshape(rows, columns)


def _decoded(file: DicomFile, slices: list[Slice]) -> Iterator[np.ndarray]:
    # GDCM gives every frame the first one's scale, and turns MONOCHROME1 values upside down.
    if file.is_inverted or len({one.rescale for one in slices}) > 1:
        cause = "inverted greys" if file.is_inverted else "a scale for each frame"
        raise InputError(f"{file.path} is compressed and has {cause}. Export the series uncompressed.")
    try:
        with captured_native_errors():
            image = sitk.ReadImage(str(file.path), imageIO="GDCMImageIO")
        frames = sitk.GetArrayViewFromImage(image).reshape(file.shape)
    except (RuntimeError, ValueError) as error:
        raise InputError(
            f"{file.path} is damaged, or compressed in a way that cannot be read. Export the series uncompressed."
        ) from error
    for one in slices:
        yield frames[one.frame].astype(np.result_type(frames, np.int32))


def _without_padding(values: np.ndarray, one: Slice) -> np.ndarray:
    """For padding that would pass for tissue or metal. The same value inside the body is left alone."""
    slope, intercept = one.rescale
    padding = [stored * slope + intercept for stored in one.file.padding]
    if values[0, 0] > _HIGHEST_HU:  # Negative padding in a file that calls itself unsigned.
        padding = [values[0, 0]]
    if not padding or max(padding) < _LIKE_AIR_HU:
        return values
    parts, _ = ndimage.label((values > min(padding) - 0.01) & (values < max(padding) + 0.01))
    in_corners = np.setdiff1d(parts[np.ix_([0, -1], [0, -1])], 0)
    return np.where(np.isin(parts, in_corners), AIR_HU, values)
