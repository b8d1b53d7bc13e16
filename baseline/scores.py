"""What baseline/scores.json holds."""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["passed", "failed", "unvalidated"]
Method = Literal["unprocessed", "control", "baseline"]
METHODS: tuple[Method, ...] = ("unprocessed", "control", "baseline")


@dataclass(frozen=True)
class Quality:
    psnr: float
    ssim: float
    structure: float
    """The correlation of the picture's detail with the target's."""


@dataclass(frozen=True)
class PairScores:
    id: str
    scene: str
    split: str
    methods: dict[Method, Quality]


@dataclass(frozen=True)
class Margin:
    """How far the baseline is ahead of another method, as a mean over the validation scenes."""

    over: Method
    metric: str
    mean: float
    needed: float
    interval: tuple[float, float] | None
    """95%, by a paired t; `None` with too few scenes."""


@dataclass(frozen=True)
class TrackScores:
    track: str
    verdict: Verdict
    reasons: list[str]
    weights: str | None
    trained_on: int
    curve: list[tuple[int, float]]
    means: dict[str, dict[Method, Quality]]
    """By split."""
    margins: list[Margin]
    pairs: list[PairScores]


@dataclass(frozen=True)
class Scores:
    verdict: Verdict
    steps: int
    seed: int
    tracks: list[TrackScores]
    metrics: str = "PSNR over RGB; Wang's SSIM over RGB; each per picture, then averaged"
    format: int = 1

    @property
    def reasons(self) -> list[str]:
        return [
            f"Track {track.track}: {reason}" if track.track else reason
            for track in self.tracks
            for reason in track.reasons
        ]
