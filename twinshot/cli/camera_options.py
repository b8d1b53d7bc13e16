"""Options of the commands that drive a camera."""

import click

from twinshot.cli.options import PATH

camera_option = click.option(
    "--camera",
    default="usb",
    metavar="WHICH",
    help="usb (the default), a libgphoto2 port, a GenTL producer's .cti file, or sim to rehearse.",
)
mirror_option = click.option("--mirror", type=PATH, metavar="DIR", help="Keep a second copy here, on another disk.")
