"""Commands that make up data."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

import twinshot
from twinshot.cli.options import PATH, simulation_options
from twinshot.cli.output import counted, say, shown_progress


@click.command()
@click.argument("pictures", metavar="PICTURE...", type=PATH, nargs=-1, required=True)
@click.option("--out", type=PATH, required=True, metavar="DIR", help="A new folder, which becomes a SOURCE.")
@click.option(
    "--through",
    multiple=True,
    default=("toled", "poled"),
    metavar="WHAT",
    help="haze, or for each track toled, poled, an opening mask's picture or a panel.npz. [default: toled, poled]",
)
@click.option(
    "--spacing",
    type=click.FloatRange(0.1, 40),
    default=3,
    metavar="PX",
    help="Between a mask's diffraction orders, in a picture 2048 wide. [default: 3]",
)
@click.option("--seed", type=click.IntRange(0), default=0)
def simulate(pictures: tuple[Path, ...], out: Path, through: tuple[str, ...], spacing: float, seed: int) -> None:
    """Make synthetic pairs from clean pictures, or folders of them."""
    with shown_progress() as progress:
        result = twinshot.simulate(pictures, out, through=through, seed=seed, spacing_px=spacing, progress=progress)
    for problem in result.unreadable:
        say(f"Error: {problem}", error=True)
    say(f"Wrote {counted(len(result.pairs), 'simulated pair')} to {out}.")
    raise SystemExit(int(bool(result.unreadable)))


@click.command("sim-camera")
@click.option("--list-faults", is_flag=True, help="Print every fault's switch, and stop.")
@simulation_options
def sim_camera(list_faults: bool, simulation: dict[str, Any]) -> None:
    """Run a simulated camera until Ctrl-C. Unlike that of --camera sim, it outlives a capture."""
    from twinshot.acquisition.rig import simulated_camera
    from twinshot.acquisition.simulated.faults import FAULTS
    from twinshot.acquisition.simulated.options import rig_options

    if list_faults:
        say("\n".join(f"{name:16}{meaning}" for name, meaning in FAULTS.items()))
        return
    with simulated_camera(rig_options(simulation)) as port, suppress(KeyboardInterrupt):
        say(f"Use --camera sim:{port}, or libgphoto2's port ptpip:127.0.0.1:{port}:{port}")
        while True:
            time.sleep(0.2)


COMMANDS = simulate, sim_camera
