"""The small JPEG pictures that reports and pages show."""

from pathlib import Path

import cv2
import numpy as np

SCENE = "scene"
"""The thumbnail of the whole target as the source has it, on which its scene features lie."""


def thumbnail_path(folder: Path, name: str) -> Path:
    """Where the thumbnail `name` lies in a pair's folder."""
    return folder / f"{name}.jpg"


def save_thumbnail(folder: Path, name: str, pixels: np.ndarray, quality: int = 68) -> None:
    """Save (height, width, 3) 8-bit sRGB pixels in a pair's folder."""
    thumbnail_path(folder, name).write_bytes(to_jpeg(pixels, quality))


def to_jpeg(pixels: np.ndarray, quality: int) -> bytes:
    """A JPEG file of (height, width, 3) 8-bit sRGB pixels."""
    _, data = cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])
    return data.tobytes()
