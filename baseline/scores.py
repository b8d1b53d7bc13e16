"""What baseline/scores.json holds."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from twinshot.baseline.registry import REFERENCE, title_of
from twinshot.core.dataframes import dataframe
from twinshot.core.files import to_builtins
from twinshot.core.recipe import Encoding

if TYPE_CHECKING:
    import pandas

SCORES = "scores.json"
Verdict = Literal["passed", "failed", "unvalidated"]
Method = Literal["unprocessed", "control", "baseline"]
METHODS: tuple[Method, ...] = ("unprocessed", "control", "baseline")
METRIC_NAMES = {"psnr": "PSNR", "ssim": "SSIM", "structure": "structure"}


@dataclass(frozen=True)
class Quality:
    """How close a picture is to its target. PSNR is in dB."""

    psnr: float
    ssim: float
    structure: float
    """The correlation of the picture's detail with the target's."""


@dataclass(frozen=True)
class PairScores:
    """One pair's quality by each method."""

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
    scenes: int

    @property
    def is_met(self) -> bool:
        """Whether the lead is large enough."""
        return self.mean > self.needed


@dataclass(frozen=True)
class Suspect:
    """A training or validation pair that the model fits far worse than the rest."""

    id: str
    split: str
    metric: str
    value: float
    typical: float


@dataclass(frozen=True)
class PairPictures:
    """A pair for the report, as small sRGB JPEG pictures in base 64: input, result and target."""

    id: str
    whole: list[str]
    crops: list[str]
    psnr_before: float
    psnr_after: float


@dataclass(frozen=True)
class TrackScores:
    """The training, the scores and the verdict of one track."""

    track: str
    verdict: Verdict
    reasons: list[str]
    weights: str | None = None
    trained_on: int = 0
    steps: int = 0
    stages: list[tuple[str, int]] = field(default_factory=list)
    """Each stage of the training, and its last step."""
    curve: list[tuple[int, float]] = field(default_factory=list)
    means: dict[str, dict[Method, Quality]] = field(default_factory=dict)
    """By split."""
    margins: list[Margin] = field(default_factory=list)
    suspects: list[Suspect] = field(default_factory=list)
    pairs: list[PairScores] = field(default_factory=list)
    scale: int = 1
    """The targets' size over the inputs'. Above 1, "unprocessed" is the bicubic enlargement of the input."""
    shown: list[PairPictures] = field(default_factory=list, repr=False)
    """The best, the median and the worst validation pair."""
    shown_suspects: list[PairPictures] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class Scores:
    """The result of a baseline. Its verdict is the worst of its tracks'."""

    verdict: Verdict
    steps: int
    seed: int
    tracks: list[TrackScores]
    model: str = REFERENCE
    seconds: float | None = None
    """Each track's budget, if it was given as a time."""
    simulated: bool = False
    metrics: str = "PSNR over RGB; Wang's SSIM over RGB; each per picture, then averaged"
    format: int = 1
    encoding: Encoding = "srgb"
    """Of the values that the model was trained and scored on."""
    remarks: list[str] = field(default_factory=list)
    """What is known about the pairs and does not change the verdict, such as a declared split that leaks."""

    @property
    def reasons(self) -> list[str]:
        """The sentences that explain each track's verdict."""
        return [
            f"Track {track.track}: {reason}" if track.track else reason
            for track in self.tracks
            for reason in track.reasons
        ]

    @property
    def title(self) -> str:
        """The model and its training, to begin a sentence with."""
        length = f"{self.seconds:g} s" if self.seconds else f"{self.steps} steps"
        return title_of(self.model) + (f" after {length}" if self.steps else "")

    def to_json(self) -> dict[str, Any]:
        """Without the pictures, which only the report shows."""
        stored = to_builtins(self)
        for track in stored["tracks"]:
            del track["shown"], track["shown_suspects"]
        return dict(stored)

    def to_dataframe(self) -> "pandas.DataFrame":
        """A row for each validation or test pair and each method: unprocessed, control and baseline."""
        rows = (
            {"track": track.track, "id": pair.id, "scene": pair.scene, "split": pair.split, "method": method}
            | asdict(quality)
            for track in self.tracks
            for pair in track.pairs
            for method, quality in pair.methods.items()
        )
        return dataframe(rows, ("track", "id", "scene", "split", "method", *METRIC_NAMES))
