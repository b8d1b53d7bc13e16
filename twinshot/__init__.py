"""Record, calibrate, check and release paired image-restoration datasets. docs/api.md describes the functions.

Each name is imported when first used, so that importing twinshot, and `twinshot --help`, cost almost nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from twinshot.baselines import restore, train_baseline
    from twinshot.challenge.measuring import Measures
    from twinshot.challenges import leaderboard, opinions, score, study
    from twinshot.core.errors import TwinshotError
    from twinshot.core.recipe import Recipe, load_recipe
    from twinshot.curation import decide, decisions, undo
    from twinshot.dataset.training.patches import PairPatches
    from twinshot.datasets import build, demo, find_pairs, open_release, qa, verify
    from twinshot.exports import diff, export
    from twinshot.monitor_recording import capture_monitor
    from twinshot.papers import paper
    from twinshot.pictures import align, develop, find_charts
    from twinshot.recording import capture_field, doctor, simulate
    from twinshot.reviewing import review

__all__ = [
    "Measures",
    "PairPatches",
    "Recipe",
    "TwinshotError",
    "align",
    "build",
    "capture_field",
    "capture_monitor",
    "decide",
    "decisions",
    "demo",
    "develop",
    "diff",
    "doctor",
    "export",
    "find_charts",
    "find_pairs",
    "leaderboard",
    "load_recipe",
    "open_release",
    "opinions",
    "paper",
    "qa",
    "restore",
    "review",
    "score",
    "simulate",
    "study",
    "train_baseline",
    "undo",
    "verify",
]
_MODULES = {
    "baselines": ("restore", "train_baseline"),
    "challenge.measuring": ("Measures",),
    "challenges": ("leaderboard", "opinions", "score", "study"),
    "core.errors": ("TwinshotError",),
    "core.recipe": ("Recipe", "load_recipe"),
    "dataset.training.patches": ("PairPatches",),
    "datasets": ("build", "demo", "find_pairs", "open_release", "qa", "verify"),
    "curation": ("decide", "decisions", "undo"),
    "monitor_recording": ("capture_monitor",),
    "exports": ("diff", "export"),
    "papers": ("paper",),
    "pictures": ("align", "develop", "find_charts"),
    "recording": ("capture_field", "doctor", "simulate"),
    "reviewing": ("review",),
}


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"twinshot.{module}"), name)
    raise AttributeError(f"module 'twinshot' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
