"""Outdoor scenes with and without real haze."""

from twinshot.core.degradations.profile import Degradation

PROFILE = Degradation(
    presets={
        "haze": {},
        # The size and split of the NTIRE 2020 release of NH-HAZE.
        "nh-haze": {"image": {"size": (1600, 1200)}, "split": {"sizes": (45, 5, 5)}},
    },
    input_words=("hazy", "haze", "hazed", "foggy", "fog"),
    clean_has_more=("contrast",),
    is_veil=True,
    exposure_may_differ=False,
    map_caption="Haze",
)
