"""Noticing 8, 10, 12 or 14 bits stored in 16, which would be released nearly black and score far too high."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from twinshot.core.errors import TwinshotError, UnreadableError
from twinshot.core.images import has_open_depth, is_raw, read_image
from twinshot.core.workers import parallel_map

_USUAL_BITS = 8, 10, 12, 14
_NEAR_WHITE = 0.81  # Of the range. Leaves room for a sensor's black level, and for highlights that stop short of white.
_SAMPLED_HEADERS = 32
_ALWAYS_KNOWN = ".jpg", ".jpeg", ".webp", ".bmp", ".heic", ".avif", ".jxl", ".exr"


def require_known_depth(targets: Sequence[Path], option: str) -> None:
    """Stop and ask if the brightest value of all the 16-bit `targets` is the white of a smaller depth, or just below.

    `option` says how the user gives the depth, such as "--source-bits" or "--set source.bits="; the message adds the
    number. Files that cannot be read are left for the caller to name.
    """
    candidates = sorted({path for path in targets if not is_raw(path) and path.suffix.lower() not in _ALWAYS_KNOWN})
    sample = candidates[:: max(len(candidates) // _SAMPLED_HEADERS, 1)]
    first = next(filter(_is_open, sample), None)
    plainly_16 = 2 ** _USUAL_BITS[-1]
    if first is None or _brightest(first) >= plainly_16:
        return
    brightest = 0
    with closing(parallel_map(_brightest, candidates)) as values:
        for value in values:
            if (brightest := max(brightest, value)) >= plainly_16:
                return
    for bits in _USUAL_BITS:
        if _NEAR_WHITE * 2**bits <= brightest < 2**bits:
            given = option if option.endswith(("=", " ")) else f"{option} "
            raise TwinshotError(
                f"The targets are 16-bit files, such as {first}, but their brightest value is {brightest}. "
                f"They may hold {bits} bits, whose white is {2**bits - 1}. If so, add `{given}{bits}`. "
                f"If they use 16 bits and are only dark, add `{given}16`."
            )


def _is_open(path: Path) -> bool:
    try:
        return has_open_depth(path)
    except UnreadableError:
        return False


def _brightest(path: Path) -> int:
    try:
        return int(read_image(path).max()) if has_open_depth(path) else 0
    except UnreadableError:
        return 0
