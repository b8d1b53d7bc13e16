"""The dataset card."""

from collections import Counter, defaultdict
from typing import Any

from twinshot.baseline.scores import Scores
from twinshot.core.templates import render_markdown
from twinshot.dataset.audit import Audit
from twinshot.dataset.selection import Selection


def dataset_card(description: dict[str, Any], audit: Audit, selection: Selection, scores: Scores | None) -> str:
    results = {kept.member.pair.id: kept.member.result for kept in selection.kept}
    sizes = sorted({result.size for result in results.values() if result.size}, key=lambda size: size[0] * size[1])
    extremes = dict.fromkeys(f"{width}×{height}" for width, height in (sizes[0], sizes[-1]))
    warned = defaultdict(list)
    for finding in audit.findings:
        if finding.severity == "warning" and finding.ids and finding.ids[0] in results:
            warned[finding.check].append(finding.ids[0])
    return render_markdown(
        "card.md.jinja",
        "twinshot.dataset.report",
        release=description,
        recipe=audit.recipe,
        scores=scores,
        sizes=" to ".join(extremes),
        kinds={kind for result in results.values() for kind in result.files},
        balances=Counter(result.colour.balance for result in results.values() if result.colour),
        registered=sum(result.registered for result in results.values()),
        warned=warned,
        passes=audit.passes,
    )
