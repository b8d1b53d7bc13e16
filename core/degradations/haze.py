"""Outdoor scenes with and without real haze."""

from twinshot.core.degradations.profile import Degradation, Figure

PROFILE = Degradation(
    presets={
        "haze": {},
        # The size and split of the NTIRE 2020 release of NH-HAZE.
        "nh-haze": {"image": {"size": (1600, 1200)}, "split": {"sizes": (45, 5, 5)}},
    },
    input_words=("hazy", "haze", "hazed", "foggy", "fog", "smoke", "smoky"),
    clean_has_more=("contrast",),
    effects=("veil",),
    figures=(
        Figure("haze_density", "Haze"),
        Figure("haze_coverage", "Haze coverage"),
        Figure("haze_non_homogeneity", "Non-homogeneity"),
    ),
    noun="the haze",
    exposure_may_differ=False,
    map_caption="Haze",
    for_more_detail="thinner haze or more light",
)
