"""Importing torchvision, which the optional libraries of models need."""

import sys
from importlib import import_module
from types import ModuleType


def import_torchvision() -> ModuleType:
    """PyPI's torchvision cannot load its detection operators beside a CPU-only PyTorch, and fails for want of two.

    LPIPS, timm's backbones and spandrel use none of them, so it is enough that their names exist.
    """
    try:
        return import_module("torchvision")
    except RuntimeError:
        import torch

        for name in [name for name in sys.modules if name.startswith("torchvision.")]:
            del sys.modules[name]
        for name in ("nms", "qnms"):
            torch.library.define(f"torchvision::{name}", "(Tensor boxes, Tensor scores, float threshold) -> Tensor")
        return import_module("torchvision")
