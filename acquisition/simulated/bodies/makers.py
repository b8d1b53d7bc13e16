"""Which simulated body a dump describes."""

from pathlib import Path

from twinshot.acquisition.simulated.bodies.body import Body
from twinshot.acquisition.simulated.bodies.canon import CanonBody
from twinshot.acquisition.simulated.bodies.dumps import read_dump
from twinshot.acquisition.simulated.bodies.nikon import NikonBody
from twinshot.acquisition.simulated.bodies.sony import SonyBody
from twinshot.acquisition.simulated.options import RigOptions
from twinshot.core.errors import TwinshotError


def open_body(options: RigOptions) -> Body:
    """A body that listens on loopback: the one in the dump that `options.body` names, or else a Sony."""
    if options.body is None:
        return SonyBody(options, None)
    dump = read_dump(Path(options.body))
    for maker, body in (("sony", SonyBody), ("canon", CanonBody), ("nikon", NikonBody)):
        if maker in dump.manufacturer.lower():
            return body(options, dump)
    raise TwinshotError(
        f"{dump.path} is from a body made by {dump.manufacturer}, and only Sony, Canon and Nikon can be simulated. "
        "Try the body itself with `twinshot doctor --shoot`."
    )
