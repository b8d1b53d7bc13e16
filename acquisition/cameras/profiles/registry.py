"""The makers that have a profile. A key is a word of the manufacturer's name, as the body reports it."""

from twinshot.acquisition.cameras.profiles.profile import Profile
from twinshot.core.registry import Registry

PROFILES = Registry[type[Profile]](
    "camera profile",
    {
        "sony": "twinshot.acquisition.cameras.profiles.sony:Sony",
        "canon": "twinshot.acquisition.cameras.profiles.canon:Canon",
        "nikon": "twinshot.acquisition.cameras.profiles.nikon:Nikon",
    },
)


def profile_for(manufacturer: str) -> type[Profile]:
    """The maker's profile, or the generic one."""
    return next((PROFILES[maker] for maker in PROFILES if maker in manufacturer.lower()), Profile)
