"""The registry of field protocols, by the name of their degradation."""

from twinshot.acquisition.field.plan import FieldPlan
from twinshot.acquisition.field.protocols.protocol import FieldProtocol
from twinshot.core.degradations.registry import DEGRADATIONS
from twinshot.core.errors import TwinshotError
from twinshot.core.recipe import Recipe
from twinshot.core.registry import Registry

PROTOCOLS = Registry[type[FieldProtocol]](
    "field protocol",
    {
        "haze": "twinshot.acquisition.field.protocols.haze:HazeProtocol",
        "panel": "twinshot.acquisition.field.protocols.panel:PanelProtocol",
        "low-light": "twinshot.acquisition.field.protocols.low_light:LowLightProtocol",
        "noise": "twinshot.acquisition.field.protocols.noise:NoiseProtocol",
    },
)


def protocol_for(recipe: Recipe, plan: FieldPlan) -> FieldProtocol:
    """The protocol of the recipe's degradation. Raises `TwinshotError` if it has none."""
    if recipe.degradation not in PROTOCOLS:
        presets = ", ".join(DEGRADATIONS[name].preset for name in PROTOCOLS)
        raise TwinshotError(
            f"There is no field protocol for {recipe.degradation}. Give one of the recipes {presets}, "
            "or shoot by hand and give the card to `twinshot build`."
        )
    return PROTOCOLS[recipe.degradation](plan)
