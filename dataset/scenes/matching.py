"""Whether two pictures show one place: matched features, and a homography that many of them agree on."""

from dataclasses import dataclass

import cv2
import numpy as np

from twinshot.dataset.scenes.features import MIRRORED, Features

_RATIO = 0.85
_TOLERANCE_PX = 4.0
_MIN_INLIERS = 12
_GRID = 10


@dataclass(frozen=True, eq=False)
class Match:
    """The features of two pictures that agree on one homography."""

    first: np.ndarray
    """Indices of the agreeing features in the first picture."""
    second: np.ndarray
    mirrored: bool

    def select(self, which: np.ndarray) -> "Match":
        """The matches at these indices, or where this mask is true."""
        return Match(self.first[which], self.second[which], self.mirrored)


def match_views(first: Features, second: Features) -> Match | None:
    """The best match, straight or mirrored; `None` if too few features agree."""
    if min(len(first.points), len(second.points)) < _MIN_INLIERS:
        return None
    ours, theirs = first.unit_descriptors(), second.unit_descriptors()
    candidates = [Match(*_mutual(ours @ theirs.T), False), Match(*_mutual(ours[:, MIRRORED] @ theirs.T), True)]
    verified = filter(None, (_verified(first, second, candidate) for candidate in candidates))
    return max(verified, key=lambda match: len(match.first), default=None)


def coverage(first: Features, second: Features, match: Match) -> float:
    """The share of a 10 × 10 grid that holds matched features, in the picture where it is larger."""

    def share(picture: Features, matched: np.ndarray) -> float:
        cells = (picture.points[matched] / picture.size * _GRID).astype(int)
        return len(np.unique(cells @ [1, _GRID])) / _GRID**2

    return max(share(first, match.first), share(second, match.second))


def _mutual(similarity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns that pass Lowe's ratio test, with each column used once."""
    rows, columns = np.arange(len(similarity)), similarity.argmax(axis=1)
    best = similarity[rows, columns]
    similarity[rows, columns] = -1
    rows = np.flatnonzero(1.002 - best < _RATIO**2 * (1.002 - similarity.max(axis=1)))
    rows = rows[np.argsort(-best[rows], kind="stable")]
    rows = rows[np.sort(np.unique(columns[rows], return_index=True)[1])]
    return rows, columns[rows]


def _verified(first: Features, second: Features, match: Match) -> Match | None:
    if len(match.first) < _MIN_INLIERS:
        return None
    source, destination = first.points[match.first], second.points[match.second]
    if match.mirrored:
        source = source * np.array([-1, 1], np.float32)
    # The matches come best first, which is the order that PROSAC draws them in.
    homography, agrees = cv2.findHomography(source, destination, cv2.USAC_PROSAC, _TOLERANCE_PX, maxIters=400)
    if homography is None:
        return None
    agrees = agrees.ravel().astype(bool)
    if len(np.unique(source[agrees].round(), axis=0)) < _MIN_INLIERS:
        return None
    # Chance agreement comes from homographies that fold or flatten the picture.
    spreads = [np.linalg.eigvalsh(np.cov(points[agrees].T)).clip(1e-6) ** 0.5 for points in (source, destination)]
    stretch = spreads[1] / spreads[0]
    return match.select(agrees) if stretch.min() > 0.2 and stretch.max() < min(5, 2.5 * stretch.min()) else None
