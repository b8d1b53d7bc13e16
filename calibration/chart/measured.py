"""A chart's own measured colours (CIELAB, XYZ or spectra), from a CSV table or a CGATS file."""

import re
from pathlib import Path

import numpy as np

from twinshot.calibration.chart.layouts import GRID, LAYOUTS, Layout, Reference, published
from twinshot.calibration.colour import delta_e_2000
from twinshot.calibration.colour_science import import_colour
from twinshot.core.errors import TwinshotError
from twinshot.core.files import read_text
from twinshot.core.tables import parse_number, read_rows

_LAB_COLUMNS = (("lab_l", "lab_a", "lab_b"), ("l", "a", "b"), ("l*", "a*", "b*"))
_XYZ_COLUMNS = (("xyz_x", "xyz_y", "xyz_z"), ("x", "y", "z"))
_SPECTRAL_COLUMN = re.compile(r"(?:spectral|spec|r)?[_ ]?(?:nm)?[_ ]?([3-8]\d\d)[_ ]?(?:nm)?")
_WANTED = "the columns L, a, b or X, Y, Z (D50), or one for each wavelength"
_OBSERVER = "CIE 1931 2 Degree Standard Observer"
_NEEDED_NM, _MAX_STEP_NM = (400, 700), 20
_MAX_DELTA_E = 10


def read_measured(path: Path) -> dict[Layout, Reference]:
    """The file's colours, in the order of each layout.

    Makers and programs number the patches in conflicting ways, so each is recognised by its colour instead.
    """
    text = "" if path.suffix.lower() == ".xlsx" else read_text(path)
    rows = _cgats_rows(text) if "BEGIN_DATA" in text else [row for _, row in read_rows(path, _has_colours, _WANTED)]
    if len(rows) != len(GRID):
        raise TwinshotError(f"{path} has {len(rows)} rows of colours. Give one for each of the 24 patches.")
    columns = _colour_columns(set(rows[0]))
    if columns is None:
        raise TwinshotError(f"{path} lacks {_WANTED}. Export those from the measuring program.")
    values = np.empty((len(rows), len(columns)))
    for index, channel in np.ndindex(values.shape):
        try:
            values[index, channel] = parse_number(cell := rows[index].get(columns[channel], ""))
        except ValueError as error:
            raise TwinshotError(
                f"{path}, colour {index + 1}: `{columns[channel]}` is {cell!r}. Give a number."
            ) from error
    lab = values if columns in _LAB_COLUMNS else _to_lab(path, columns, values)
    likeliest = min(map(published, LAYOUTS), key=lambda known: delta_e_2000(known.lab[:, None], lab).min(axis=1).mean())
    distances = delta_e_2000(likeliest.lab[:, None], lab)
    nearest = distances.argmin(axis=1)
    if len(set(nearest)) < len(nearest) or distances.min(axis=1).max() > _MAX_DELTA_E:
        missing = likeliest.names[distances.min(axis=1).argmax()]
        raise TwinshotError(f"{path} has no colour near the {missing} patch. Check that it is this chart's, under D50.")
    by_name = dict(zip(likeliest.names, lab[nearest], strict=True))
    orders = {layout: published(layout).names for layout in LAYOUTS}
    return {layout: Reference(names, np.array([by_name[name] for name in names])) for layout, names in orders.items()}


def _to_lab(path: Path, columns: tuple[str, ...], values: np.ndarray) -> np.ndarray:
    """CIELAB under D50 from rows of XYZ or of reflectances, as fractions or as percentages."""
    colour = import_colour()
    values = values / (100 if values.max() > 2 else 1)
    if columns not in _XYZ_COLUMNS:
        values = _spectra_to_xyz(path, np.array(list(map(_wavelength_nm, columns))), values)
    return colour.XYZ_to_Lab(values, colour.CCS_ILLUMINANTS[_OBSERVER]["D50"])


def _spectra_to_xyz(path: Path, wavelengths: np.ndarray, reflectances: np.ndarray) -> np.ndarray:
    steps = np.diff(wavelengths)
    if wavelengths[0] > _NEEDED_NM[0] or wavelengths[-1] < _NEEDED_NM[1] or np.ptp(steps) or steps[0] > _MAX_STEP_NM:
        raise TwinshotError(
            f"{path} has {len(wavelengths)} wavelengths from {wavelengths[0]} to {wavelengths[-1]} nm. "
            f"Export at least {_NEEDED_NM[0]} to {_NEEDED_NM[1]} nm, in equal steps of at most {_MAX_STEP_NM} nm."
        )
    colour = import_colour()
    shape = colour.SpectralShape(360, 780, 1)
    spectra = colour.MultiSpectralDistributions(reflectances.T, wavelengths).align(shape)
    observer, light = (
        table.copy().align(shape) for table in (colour.MSDS_CMFS[_OBSERVER], colour.SDS_ILLUMINANTS["D50"])
    )
    return colour.msds_to_XYZ(spectra, observer, light, method="Integration") / 100


def _wavelength_nm(column: str) -> int:
    """0 for a column that is not spectral."""
    return int(match[1]) if (match := _SPECTRAL_COLUMN.fullmatch(column)) else 0


def _colour_columns(names: set[str]) -> tuple[str, ...] | None:
    named = next((columns for columns in (*_LAB_COLUMNS, *_XYZ_COLUMNS) if names.issuperset(columns)), None)
    spectral = tuple(sorted(filter(_wavelength_nm, names), key=_wavelength_nm))
    return named or (spectral if len(spectral) > 1 else None)


def _has_colours(names: set[str]) -> bool:
    return _colour_columns(names) is not None


def _cgats_rows(text: str) -> list[dict[str, str]]:
    def section(name: str) -> str:
        match = re.search(rf"BEGIN_{name}\s(.*?)END_{name}\b", re.sub(r"(?m)^\s*#.*", "", text), re.DOTALL)
        return match[1] if match else ""

    names = section("DATA_FORMAT").lower().split()
    lines = (re.findall(r'"[^"]*"|\S+', line) for line in section("DATA").splitlines())
    return [dict(zip(names, cells, strict=False)) for cells in lines if cells]
