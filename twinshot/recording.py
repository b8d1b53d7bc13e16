"""The API for making pairs in the field or by simulation, and for checking a rig."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from twinshot.core.progress import Progress, Runner, silent
from twinshot.core.recipe import Recipe, load_recipe

if TYPE_CHECKING:
    from twinshot.acquisition.doctor import Diagnosis
    from twinshot.acquisition.field.recording import FieldResult
    from twinshot.acquisition.simulated.pairs import Simulation


def _say_nothing(message: str) -> None:
    pass


def capture_field(
    session: str | Path,
    *,
    camera: str = "usb",
    watch: str | Path | None = None,
    once: bool = False,
    plan: str | Path | Mapping[str, Any] | None = None,
    changes: Mapping[str, Any] | None = None,
    recipe: str | Path | Recipe | None = None,
    mirror: str | Path | None = None,
    serve: bool = False,
    host: str = "127.0.0.1",
    port: int = 0,
    keys: TextIO | None = None,
    simulation: Mapping[str, Any] | None = None,
    say: Callable[[str], None] = _say_nothing,
) -> FieldResult:
    """Record pairs of real scenes, or go on with a session. The folder is a source for `build`.

    Args:
        session: The folder to record into.
        camera: "usb", a libgphoto2 port, or "sim" to rehearse.
        watch: A folder or a card to take the shots from, in place of a camera.
        once: With `watch`, stop after the shots that are already there.
        plan: A TOML file or its keys. A plan with scenes runs unattended.
        changes: Keys to set in the plan.
        recipe: Its degradation picks the protocol, and its thresholds decide the verdicts. By default a session
            keeps its protocol, and a new one records haze.
        mirror: A folder for a second copy, on another disk.
        serve: Whether to serve the live page. Its address is told to `say`.
        host: The page's address. Any but loopback gets a token.
        port: The page's port. By default it is the session's last one, or else a free one.
        keys: A terminal or a stream with the crew's keys.
        simulation: Settings of the simulated rig.
        say: Is given each line for the crew.

    >>> plan = {"haze_s": 0, "frames": 1, "scenes": [{"site": "pond"}]}
    >>> result = twinshot.capture_field("day", camera="sim", simulation={"size": (752, 496)}, plan=plan)
    >>> [(pair.id, pair.scene) for pair in result.pairs]
    [('001', 'pond')]
    """
    from twinshot.acquisition.field.plan import load_plan
    from twinshot.acquisition.field.recording import record_field
    from twinshot.acquisition.field.watching import WatchedFolder
    from twinshot.acquisition.rig import CameraChoice

    return record_field(
        Path(session),
        WatchedFolder(Path(watch), once) if watch else CameraChoice.of(camera, simulation),
        load_plan(plan, changes or {}),
        None if recipe is None else load_recipe(recipe),
        mirror=Path(mirror) if mirror else None,
        address=(host, port) if serve else None,
        keys=keys,
        say=say,
    )


def doctor(
    folder: str | Path = ".", *, camera: str = "usb", shoot: bool = False, simulation: Mapping[str, Any] | None = None
) -> list[Diagnosis]:
    """Check the libraries, the disk, the display and the camera. Each fault comes with its remedy.

    Args:
        folder: Where a session will be recorded.
        camera: "usb", a libgphoto2 port, a GenTL producer's .cti file, or "sim".
        shoot: Whether to set the exposure, take a photograph, fetch it and open it.
        simulation: Settings of the simulated rig.

    >>> "camera" in [diagnosis.subject for diagnosis in twinshot.doctor(camera="sim")]
    True
    """
    from twinshot.acquisition.doctor import diagnose
    from twinshot.acquisition.rig import CameraChoice

    return diagnose(Path(folder), CameraChoice.of(camera, simulation), shoot=shoot)


def simulate(
    pictures: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    through: str | Path | Sequence[str | Path] = ("toled", "poled"),
    seed: int = 0,
    spacing_px: float = 3,
    progress: Progress = silent,
) -> Simulation:
    """Make synthetic pairs from clean pictures. `out` becomes a source for `build`.

    Args:
        pictures: Clean pictures, or folders of them.
        out: The folder for the pairs.
        through: "haze", or panels: "toled", "poled", a picture of an opening mask, or a measured panel.npz.
        seed: Decides the haze and the noise.
        spacing_px: The distance between a mask's diffraction orders, in a picture 2048 pixels wide.
        progress: Is given the stage, the work done and the total.

    >>> _ = twinshot.simulate(pairs / "01_GT.png", "made", through="toled")
    >>> len(twinshot.find_pairs("made").pairs)
    1
    """
    from twinshot.acquisition.simulated.pairs import simulate_pairs

    places = list(map(Path, _listed(pictures)))
    return simulate_pairs(places, Path(out), _listed(through), seed, spacing_px, Runner(progress=progress))


def _listed(given: str | Path | Sequence[str | Path]) -> Sequence[str | Path]:
    return [given] if isinstance(given, str | Path) else given
