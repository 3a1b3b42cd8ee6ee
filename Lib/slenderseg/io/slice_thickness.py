"""How thick a scan's slices are. The grid does not tell, where they overlap or were resampled to a finer one."""

import numpy as np
import SimpleITK as sitk

_SOFT_TISSUE_HU = 200
_GRAIN_MM, _THICKEST_MM, _ROWS = 3.0, 15.0, 12
_NOISY_SHARE = 0.2
"""With less grain than this, a volume was drawn and not scanned."""
_REVERSED = -0.02
"""Just under 0, which is the correlation among slices that were merely repeated."""
_SHARE_OF_A_SLICE = 0.8
"""How far into the next slice the changes reverse, in scans whose thickness is known."""
_CLEARLY_THICKER = 1.5
_THIN_MM = 2.0


def slice_thicknesses_mm(ct: sitk.Image) -> tuple[float, ...]:
    """Along each axis: the spacing, unless the noise shows slices that are clearly thicker."""
    hu, spacing = sitk.GetArrayViewFromImage(ct).T, ct.GetSpacing()
    by_noise = (
        _thickness_by_noise_mm(hu.transpose(across, rows, along), spacing[across], spacing[along])
        for across, rows, along in ((0, 2, 1), (1, 2, 0), (2, 1, 0))
    )
    return tuple(mm if mm > _CLEARLY_THICKER * step else step for mm, step in zip(by_noise, spacing, strict=True))


def thick_slices_in_words(thicknesses_mm: tuple[float, ...], spacing_mm: tuple[float, ...]) -> str | None:
    """The start of a warning, if they are over 2 mm."""
    mm, step = max(zip(thicknesses_mm, spacing_mm, strict=True))
    if mm > step and round(mm) > _THIN_MM:
        return f"The slices are {step:.3g} mm apart, but by their noise about {round(mm)} mm thick"
    return f"The slices are {widest:.3g} mm apart" if (widest := max(spacing_mm)) > _THIN_MM + 0.01 else None


def _thickness_by_noise_mm(hu: np.ndarray, step_mm: float, pixel_mm: float) -> float:
    """Each true slice has noise of its own, so a change from one to the next tends to be undone a slice later."""
    grain = _grain_of(hu, pixel_mm)
    # Only their signs, so that the edges of organs weigh no more than noise.
    changes = (grain[1:] > grain[:-1]).astype(np.int8) - (grain[1:] < grain[:-1])
    count, before = np.count_nonzero(changes), 1.0
    if not count or np.mean(grain[~np.isnan(grain)] != 0) < _NOISY_SHARE:
        return step_mm
    for lag in range(1, int(_THICKEST_MM / step_mm) + 2):
        correlation = float(np.sum(changes[lag:] * changes[:-lag])) / count
        if correlation < _REVERSED:
            return step_mm * (lag - (_REVERSED - correlation) / (before - correlation)) / _SHARE_OF_A_SLICE
        before = correlation
    return _THICKEST_MM


def _grain_of(hu: np.ndarray, pixel_mm: float) -> np.ndarray:
    """The fine texture along a few rows of each plane; NaN outside soft tissue."""
    some = hu[:, :: max(1, hu.shape[1] // _ROWS), :: max(1, round(_GRAIN_MM / pixel_mm))].astype(np.float32)
    some[np.abs(some) >= _SOFT_TISSUE_HU] = np.nan
    return np.diff(some, n=2, axis=2)
