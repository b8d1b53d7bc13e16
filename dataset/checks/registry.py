"""The checks on one pair, and running those that apply."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from twinshot.core.registry import Registry
from twinshot.dataset.checks.aligned import AlignedPair
from twinshot.dataset.checks.check import Check, CheckResult, Need
from twinshot.dataset.findings import Finding, has_error

CHECKS = Registry[Check](
    "check",
    {
        "identical": "twinshot.dataset.checks.identity:IDENTICAL",
        "channels": "twinshot.dataset.checks.channels:CHANNELS",
        "swapped": "twinshot.dataset.checks.swapped:SWAPPED",
        "misaligned": "twinshot.dataset.checks.alignment:MISALIGNED",
        "motion": "twinshot.dataset.checks.motion:MOTION",
        "settings": "twinshot.dataset.checks.light:SETTINGS",
        "light_drift": "twinshot.dataset.checks.light:LIGHT_DRIFT",
        "chart": "twinshot.dataset.checks.picture:CHART",
        "clipping": "twinshot.dataset.checks.picture:CLIPPING",
        "defocus": "twinshot.dataset.checks.picture:DEFOCUS",
        "veiled_target": "twinshot.dataset.checks.picture:VEILED_TARGET",
        "degradation": "twinshot.dataset.checks.description:DESCRIPTION",
    },
)
Rule = Callable[[Sequence[Finding]], list[Finding]]
"""Marks the findings on which a person has ruled."""


def run_checks(pair: AlignedPair, rule: Rule = list) -> CheckResult:
    """Run the checks that apply to the pair and its degradation. An error of a gate ends them."""
    profile = pair.recipe.profile
    has: dict[Need, bool] = {
        "input": pair.input is not pair.target,
        "live scene": not pair.is_rectified,
        "veil": profile.is_veil,
    }
    checks = [
        check
        for name, check in CHECKS.items()
        if name not in profile.skipped_checks and all(has[need] for need in check.needs)
    ]
    results = []
    for check in sorted(checks, key=lambda check: not check.is_gate):
        result = check.run(pair)
        results.append(replace(result, findings=rule(result.findings)))
        if check.is_gate and has_error(results[-1].findings):
            break
    return CheckResult.joined(results)


def measurement_names() -> list[str]:
    """Everything that a check may measure."""
    return [name for check in CHECKS.values() for name in check.measurements]
