"""What a check is, and what it returns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from twinshot.dataset.checks.aligned import AlignedPair
from twinshot.dataset.findings import Finding

Need = Literal["input", "live scene", "veil"]
"""An input beside the target; a real scene and not a picture on a monitor; a degradation that is a veil."""


@dataclass(frozen=True, eq=False)
class CheckResult:
    """What one or several checks found in a pair."""

    findings: Sequence[Finding] = ()
    measurements: Mapping[str, Any] = field(default_factory=dict)
    """docs/checks.md defines each. What could not be measured is absent."""
    masks: Mapping[str, np.ndarray] = field(default_factory=dict)
    """By check, a boolean array on the input's miniature. It is released only with a warning of that check."""
    maps: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Values from 0 to 1 on the tiles of the input's miniature, for the report."""

    @staticmethod
    def joined(results: Iterable["CheckResult"]) -> "CheckResult":
        """All of them in one."""
        parts = list(results)
        return CheckResult(
            [finding for part in parts for finding in part.findings],
            {name: value for part in parts for name, value in part.measurements.items()},
            {name: mask for part in parts for name, mask in part.masks.items()},
            {name: values for part in parts for name, values in part.maps.items()},
        )


@dataclass(frozen=True)
class Check:
    """A pure function of an aligned pair, with what it needs and what it reads of the recipe."""

    run: Callable[[AlignedPair], CheckResult]
    needs: tuple[Need, ...] = ()
    thresholds: tuple[str, ...] = ()
    """Its keys in the recipe's [checks]."""
    measurements: tuple[str, ...] = ()
    is_gate: bool = False
    """Whether an error of it makes the other checks meaningless."""
