"""The optional libraries of models: timm for backbones, and spandrel for published checkpoints."""

import warnings
from importlib import import_module
from types import ModuleType

from twinshot.core.errors import TwinshotError
from twinshot.core.vision import import_torchvision


def import_library(name: str, extra: str, purpose: str) -> ModuleType:
    """The library `name`, or a `TwinshotError` that says how to get it for this `purpose`."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Their many architectures use deprecated parts of PyTorch.
            import_torchvision()
            return import_module(name)
    except ImportError as error:
        raise TwinshotError(f'{purpose} needs {name}. Run `pip install ".[{extra}]"` in twinshot\'s folder.') from error
    except RuntimeError as error:
        raise TwinshotError(
            f"{name} needs a torchvision that was built for this PyTorch ({error}). Install the two together."
        ) from error
