"""Exposure settings as libgphoto2 spells them."""

import math
import re
from collections.abc import Iterable

SHUTTERS = re.findall(
    r"\S+",
    "30 25 20 15 13 10 8 6 5 4 32/10 25/10 2 16/10 13/10 1 8/10 6/10 5/10 4/10 1/3 1/4 1/5 1/6 1/8 1/10 1/13 1/15 1/20 "
    "1/25 1/30 1/40 1/50 1/60 1/80 1/100 1/125 1/160 1/200 1/250 1/320 1/400 1/500 1/640 1/800 1/1000 1/1250 1/1600 "
    "1/2000 1/2500 1/3200 1/4000",
)
"""The usual speeds in thirds of a stop, over the range that nearly every body has."""

ISOS = 100, 125, 160, 200, 250, 320, 400, 500, 640, 800, 1000, 1250, 1600, 2000, 2500, 3200, 4000, 5000, 6400
"""The same for ISO. Bodies list lower ones, which they skip or which lose highlights."""

_NUMBER = re.compile(r"(?:f/)?(\d{1,12}(?:[.,]\d{1,12})?)(?:/(\d{1,12}))?[s%]?")
_NO_LENS = 655.34


def number_in(text: object) -> float | None:
    """The value of "1/60", "0.0100s", "f/3,5" or "400". It is `None` for "Bulb", "Auto ISO" and the like."""
    if not (match := _NUMBER.fullmatch(str(text).strip())) or not int(match[2] or 1):
        return None
    value = float(match[1].replace(",", ".")) / int(match[2] or 1)
    return value if value and not math.isclose(value, _NO_LENS, abs_tol=0.02) else None


def by_number(choices: Iterable[str]) -> dict[float, str]:
    """The choices that are numbers, by their value."""
    return {number: choice for choice in choices if (number := number_in(choice))}


def usual_shutters(choices: Iterable[str]) -> dict[float, str]:
    """The speeds near one of `SHUTTERS`. libgphoto2 rounds others, such as "0.0012s", too far from a file's EXIF."""
    usual = by_number(SHUTTERS)
    return {
        seconds: choice
        for seconds, choice in by_number(choices).items()
        if any(math.isclose(seconds, speed, rel_tol=0.02) for speed in usual)
    }
