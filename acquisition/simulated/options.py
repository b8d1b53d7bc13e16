"""How a simulated rig is set up. docs/simulation.md describes each key."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from twinshot.core.recipe import Seed
from twinshot.core.settings import converted, with_changes

_Side = Annotated[int, Meta(ge=256, le=6000)]


@dataclass(frozen=True)
class RigOptions:
    """The values of --sim and --fault."""

    size: tuple[_Side, _Side] = (1520, 1000)
    body: str | None = None
    """A file with a real body's output of `gphoto2 --summary`."""
    protocol: Literal[2, 3] | None = None
    """A Sony's. By default it is the one that the body speaks."""
    seed: Seed = 0
    faults: tuple[str, ...] = ()
    photos: str | None = None
    framebuffer: str | None = None
    """An XWD file, as Xvfb keeps. With one, the camera faces a monitor instead of a park."""
    tilt: Annotated[float, Meta(ge=-15, le=15)] = 4
    barrel: Annotated[float, Meta(ge=-0.1, le=0.1)] = 0.04
    real_time: bool = False
    prompts: bool = False
    """Whether the monitor rig waits to be told that each panel is mounted."""
    port: Annotated[int, Meta(ge=0, le=65535)] = 0


def rig_options(changes: Mapping[str, Any]) -> RigOptions:
    """The options with these keys changed. A wrong key or value raises `TwinshotError`."""
    plain = {key: str(value) if isinstance(value, Path) else value for key, value in changes.items()}
    hint = f"The keys are {', '.join(RigOptions.__annotations__)}."
    return converted(
        with_changes({}, plain, RigOptions, "The simulated rig", hint=hint), RigOptions, "The simulated rig"
    )
