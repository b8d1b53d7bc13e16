"""Colorimetry: sRGB, CIELAB, colour difference and colour temperature.

Importing colour-science costs about a second, so the few formulas that a default build needs are written here. The
tests compare them with it. Everything else calls colour-science.
"""

import numpy as np

from twinshot.calibration.colour_science import import_colour

SRGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
"""IEC 61966-2-1; the white is D65."""

LUMINANCE = SRGB_TO_XYZ[1]
_D50 = np.array([0.3457, 0.3585, 0.2958]) / 0.3585
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
_SRGB_TO_XYZ_D50 = (
    np.linalg.inv(_BRADFORD)
    @ np.diag((_BRADFORD @ _D50) / (_BRADFORD @ SRGB_TO_XYZ.sum(axis=1)))
    @ _BRADFORD
    @ SRGB_TO_XYZ
)
_KNEE = 6 / 29
_COLDEST_K, _HOTTEST_K = 2000, 25000
_MAX_DUV = 0.05  # Further from the black body's colours, the CIE defines no colour temperature.


def srgb_to_lab(linear: np.ndarray) -> np.ndarray:
    """(..., 3) linear sRGB to CIELAB under D50, the white in which charts are published."""
    return _xyz_to_lab(linear @ _SRGB_TO_XYZ_D50.T)


def srgb_to_lab_d65(linear: np.ndarray) -> np.ndarray:
    """(..., 3) linear sRGB to CIELAB under sRGB's own white, in which pictures are compared."""
    return _xyz_to_lab(linear @ SRGB_TO_XYZ.T, SRGB_TO_XYZ.sum(axis=1))


def _xyz_to_lab(xyz: np.ndarray, white: np.ndarray = _D50) -> np.ndarray:
    """(..., 3) XYZ, with white at Y = 1."""
    relative = xyz / white
    x, y, z = np.moveaxis(np.where(relative > _KNEE**3, np.cbrt(relative), relative / (3 * _KNEE**2) + 4 / 29), -1, 0)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=-1)


def lab_to_srgb(lab: np.ndarray) -> np.ndarray:
    """The inverse of `srgb_to_lab`. Colours outside the gamut, such as a chart's cyan, come out negative."""
    y = (lab[..., 0] + 16) / 116
    roots = np.stack([y + lab[..., 1] / 500, y, y - lab[..., 2] / 200], axis=-1)
    relative = np.where(roots > _KNEE, roots**3, 3 * _KNEE**2 * (roots - 4 / 29))
    return relative * _D50 @ np.linalg.inv(_SRGB_TO_XYZ_D50).T


def delta_e_2000(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """CIEDE2000 between (..., 3) CIELAB colours, as set out by Sharma, Wu and Dalal (2005)."""
    lightness, a, b = np.moveaxis(np.stack(np.broadcast_arrays(first, second)), -1, 0)

    def vividness(chroma: np.ndarray) -> np.ndarray:
        return np.sqrt(chroma**7 / (chroma**7 + 25.0**7))

    a = a * (1.5 - vividness(np.hypot(a, b).mean(axis=0)) / 2)
    chroma, hue = np.hypot(a, b), np.degrees(np.arctan2(b, a)) % 360
    turn = hue[1] - hue[0]
    turn = np.where(np.abs(turn) > 180, turn - 360 * np.sign(turn), turn)
    mean_hue, mean_chroma, from_middle = (hue[0] + turn / 2) % 360, chroma.mean(axis=0), lightness.mean(axis=0) - 50
    terms = ((-0.17, 1, -30), (0.24, 2, 0), (0.32, 3, 6), (-0.20, 4, -63))
    hue_weight = 1 + sum(size * np.cos(np.radians(times * mean_hue + phase)) for size, times, phase in terms)
    d_light = (lightness[1] - lightness[0]) / (1 + 0.015 * from_middle**2 / np.sqrt(20 + from_middle**2))
    d_chroma = (chroma[1] - chroma[0]) / (1 + 0.045 * mean_chroma)
    d_hue = 2 * np.sqrt(chroma.prod(axis=0)) * np.sin(np.radians(turn / 2)) / (1 + 0.015 * mean_chroma * hue_weight)
    blue_twist = 2 * vividness(mean_chroma) * np.sin(np.radians(60 * np.exp(-(((mean_hue - 275) / 25) ** 2))))
    return np.sqrt(d_light**2 + d_chroma**2 + d_hue**2 - blue_twist * d_chroma * d_hue)


def colour_temperature_k(linear: np.ndarray) -> float | None:
    """Of a light given in linear sRGB, by Ohno (2013). `None` outside 2,000 to 25,000 K, or if it is far from white."""
    kelvin, duv = import_colour().temperature.XYZ_to_CCT_Ohno2013(SRGB_TO_XYZ @ linear)
    return float(kelvin) if _COLDEST_K <= kelvin <= _HOTTEST_K and abs(duv) <= _MAX_DUV else None


def approximate_temperature_k(linear: np.ndarray) -> float | None:
    """As `colour_temperature_k`, without the import, by Hernández-Andrés et al. (1999)."""
    xyz = SRGB_TO_XYZ @ linear
    x, y = xyz[:2] / xyz.sum()
    if y < 0.22:
        return None
    n = (x - 0.3366) / (y - 0.1735)
    kelvin = -949.86315 + np.array([6253.80338, 28.70599, 0.00004]) @ np.exp(-n / np.array([0.92159, 0.20039, 0.07125]))
    return float(kelvin) if _COLDEST_K <= kelvin <= _HOTTEST_K else None
