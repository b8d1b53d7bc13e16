"""The tables and plots of one track's scores."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from twinshot.challenge.entries import UNPROCESSED
from twinshot.challenge.paper.benchmark import Benchmark, TrackBenchmark, half_interval
from twinshot.challenge.paper.dataset_exhibits import shortened
from twinshot.challenge.paper.exhibits import INKS, Column, Exhibits, Number, Text, latex
from twinshot.challenge.paper.facts import Facts
from twinshot.challenge.scoring import means

_MARKERS = "os^vDPX*"
_NAMED_PICTURES = 15
_MAIN_METRICS = ("psnr", "ssim")


@dataclass(frozen=True)
class ScoreExhibits:
    """Writes them. Every score in them is one that `score` gives, or a mean of those."""

    benchmark: Benchmark
    track: TrackBenchmark
    facts: Facts
    exhibits: Exhibits

    def write(self) -> None:
        """All that apply to the track."""
        self._ranking()
        self._differences()
        self._each_picture()
        self._by_severity()
        ids, sources = self._ids, {pair.id: pair.source for pair in self.facts.release.pairs}
        groups = {source: [name for name in ids if sources[name] == source] for source in map(sources.__getitem__, ids)}
        if len(groups) > 1:
            self._grouped("by-source", f"Mean scores on {self._where}, by source.", groups)
        if leaking := [image.id for image in self.track.pictures if image.scene in self.facts.leaking_scenes]:
            caption = (
                f"Mean scores on {self._where}, with and without the scenes that the source's own split also has in "
                "another split. A method that was trained on the source's split may have seen those scenes."
            )
            others = [name for name in ids if name not in leaking]
            self._grouped("leaks", caption, {"All": ids, "Without leaks": others, "Leaking": leaking})

    @property
    def _ids(self) -> list[str]:
        return [image.id for image in self.track.pictures]

    @property
    def _where(self) -> str:
        return f"the {self.benchmark.split} split" + (f" of track {self.track.track}" if self.track.track else "")

    def _ranking(self) -> None:
        track, rows = self.track, []
        for row in track.rows:
            method = self.benchmark.methods[row.name]
            training = method.trainings.get(track.track)
            best, worst = row.places or (None, None)
            cells: dict[str, Any] = {"place": row.place, "method": row.name}
            for metric in track.metrics:
                cells |= {metric: row.values[metric], f"{metric}_half_interval": half_interval(row, metric)}
            rows.append(
                cells
                | {"best_place": best, "worst_place": worst, "tied_with": "; ".join(row.tied_with)}
                | {"steps": training and training.steps, "parameters": training and training.parameters}
                | {"runtime_s": row.runtime_s, "run_elsewhere": method.is_outside or None}
            )
        places = {row.name: row.place for row in track.rows}
        ties = {row.name: ", ".join(dict.fromkeys(str(places[name]) for name in row.tied_with)) for row in track.rows}
        columns: list[tuple[str, Column]] = [("Place", Number("place")), ("Method", _MethodName("method"))]
        columns += [(self._heading(metric), self._with_interval(metric)) for metric in track.metrics]
        columns += [("Open places", _open_places), ("Tied with", lambda row: ties[row["method"]])]
        columns += [("Steps", Number("steps")), ("Parameters", _parameters), ("Time (s)", _seconds)]
        sample = f"{_counted(len(track.pictures), 'picture')} of {_counted(track.scenes, 'scene')}"
        caption = f"Benchmark on {self._where} ({sample})."
        if track.scenes > 1:
            caption += " The ± gives a 95% interval over the scenes."
        if any(map(_open_places, rows)):
            caption += " Open places are those that paired tests on PSNR do not rule out."
        if any(row.runtime_s for row in track.rows):
            caption += " Times are for one picture."
        if any(row["run_elsewhere"] for row in rows):
            caption += " † Run elsewhere; any time is as its authors state it."
        self.exhibits.table(f"benchmark{track.suffix}", caption, "measurements", rows, columns, wide=True)

    def _heading(self, metric: str) -> str:
        return self.track.metrics[metric].title + " (dB)" * metric.startswith("psnr")

    def _with_interval(self, metric: str) -> Column:
        digits, sign = self.track.metrics[metric].digits, self.track.metrics[metric].sign
        best = max((sign * value for row in self.track.rows if (value := row.values[metric]) is not None), default=0)

        def cell(row: Mapping[str, Any]) -> str | None:
            mean, half = Number(metric, digits)(row), Number(f"{metric}_half_interval", digits)(row)
            if mean and sign * row[metric] == best:
                mean = f"\\textbf{{{mean}}}"
            return f"{mean} $\\pm$ {half}" if mean and half else mean

        return cell

    def _differences(self) -> None:
        rows = [
            {"first": found.first, "second": found.second, "psnr_difference": found.difference}
            | dict(zip(("low", "high"), found.interval, strict=True))
            | {"holm_p": found.holm_p, "verdict": found.verdict}
            for found in self.track.comparisons
            if found.measure == "psnr" and found.interval
        ]
        if not rows:
            return
        columns: list[tuple[str, Column]] = [
            ("First", Text("first")),
            ("Second", Text("second")),
            ("Difference (dB)", Number("psnr_difference", 2)),
            ("95% interval", lambda row: f"{Number('low', 2)(row)} to {Number('high', 2)(row)}"),
            ("p", lambda row: Number("holm_p", 3)(row) if row["holm_p"] >= 0.001 else latex("<0.001")),
            ("Verdict", Text("verdict")),
        ]
        caption = (
            f"Differences in PSNR on {self._where}, by paired t tests in which each scene counts once. Each p has "
            "Holm's correction; the intervals do not."
        )
        self.exhibits.table(f"differences{self.track.suffix}", caption, "measurements", rows, columns, wide=True)

    def _each_picture(self) -> None:
        track, labels = self.track, [row.name for row in self.track.rows]
        for metric, shown in track.metrics.items():
            keys = {label: f"{metric} of {label}" for label in labels}
            rows = [
                {"id": name} | {keys[label]: track.images[label][place].values[metric] for label in labels}
                for place, name in enumerate(self._ids)
            ]
            columns: list[tuple[str, Column]] = [("Pair", Text("id"))]
            columns += [(label, Number(keys[label], shown.digits)) for label in labels]
            caption = f"{self._heading(metric)} of each picture in {self._where}."
            name = f"pictures-{metric.replace('_', '-')}{track.suffix}"
            self.exhibits.table(name, caption, "measurements", rows, columns, long=True)

        order = np.argsort([image.values["psnr"] or 0 for image in track.pictures], kind="stable")
        caption = f"PSNR of each picture in {self._where}, in the order of the unprocessed input's."
        with self.exhibits.figure(f"pictures{track.suffix}", caption, "measurements", self._height) as figure:
            axes = self._dots(figure, np.argsort(order) + 1)
            if len(order) <= _NAMED_PICTURES:
                names = [shortened(self._ids[place], 14) for place in order]
                turned: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
                axes.set_xticks(range(1, len(order) + 1), names, **(turned if sum(map(len, names)) > 36 else {}))
            axes.set(xlabel="Pair", xlim=(0.5, len(order) + 0.5))

    def _by_severity(self) -> None:
        """By the degradation's own measure, or failing that by the input's PSNR."""
        ids = self._ids
        figures = [
            f for f in self.facts.varying(ids) if all(self.facts.value(name, f.name) is not None for name in ids)
        ]
        title, digits = (figures[0].title, figures[0].decimals) if figures else ("Input PSNR (dB)", 1)
        values = [
            (self.facts.value(image.id, figures[0].name) if figures else image.values["psnr"]) or 0
            for image in self.track.pictures
        ]
        if len(set(values)) < 2:
            return
        parts = np.array_split(np.argsort(values, kind="stable"), 3 if len(ids) >= 6 else 2)
        groups = {}
        for word, part in zip(("Low", "Middle", "High") if parts[2:] else ("Low", "High"), parts, strict=True):
            ends = dict.fromkeys(f"{values[place]:z.{digits}f}".replace("-", "−") for place in (part[0], part[-1]))
            groups[f"{word}: {' to '.join(ends)}"] = [ids[place] for place in part]
        self._grouped("by-severity", f"Mean scores on {self._where}, by severity: {title}.", groups)
        caption = f"PSNR against the severity of the degradation, on {self._where}."
        with self.exhibits.figure(f"by-severity{self.track.suffix}", caption, "measurements", self._height) as figure:
            self._dots(figure, values).set_xlabel(title)

    def _grouped(self, name: str, caption: str, groups: Mapping[str, Sequence[str]]) -> None:
        rows = []
        for group, ids in groups.items():
            for row in self.track.rows if ids else ():
                values = means([image for image in self.track.images[row.name] if image.id in ids])
                rows.append({"group": group, "pictures": len(ids), "method": row.name} | values)
        first = self.track.rows[0].name
        columns: list[tuple[str, Column]] = [("Pictures (number)", _Group("group", first)), ("Method", Text("method"))]
        columns += [(self.track.metrics[m].title, Number(m, self.track.metrics[m].digits)) for m in _MAIN_METRICS]
        self.exhibits.table(f"{name}{self.track.suffix}", caption, "measurements", rows, columns)

    @property
    def _height(self) -> float:
        return 1.8 + 0.14 * math.ceil(len(self.track.rows) / 2)

    def _dots(self, figure: Figure, places: Sequence[float] | np.ndarray) -> Any:
        """Each method's PSNR on each picture. A method has the same mark in every figure."""
        axes, methods = figure.subplots(), [label for label in self.benchmark.methods if label != UNPROCESSED]
        marks = dict(zip(methods, zip(cycle(INKS), cycle(_MARKERS), strict=False), strict=False))
        size, lines = 3.5 if len(places) < 60 else 1.8, []
        for row in self.track.rows:
            ink, marker = marks.get(row.name, ("0.45", "x"))
            values = [image.values["psnr"] or 0 for image in self.track.images[row.name]]
            lines += axes.plot(places, values, marker, color=ink, fillstyle="none", ms=size, mew=0.8)
        labels = [shortened(row.name, 22) for row in self.track.rows]
        figure.legend(lines, labels, loc="outside lower center", ncols=2, handletextpad=0.2, labelspacing=0.3)
        axes.set_ylabel("PSNR (dB)")
        axes.grid(axis="y", linewidth=0.3)
        return axes


@dataclass(frozen=True)
class _MethodName(Text):
    def __call__(self, row: Mapping[str, Any]) -> str | None:
        return latex(row[self.key] + "†" * bool(row["run_elsewhere"]))


@dataclass(frozen=True)
class _Group(Text):
    """Named only in the row of its first method."""

    first: str

    def __call__(self, row: Mapping[str, Any]) -> str | None:
        title = latex(f"{row[self.key]} ({row['pictures']})")
        return f"\\addlinespace[3pt]{{}}{title}" if row["method"] == self.first else "{}"


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _open_places(row: Mapping[str, Any]) -> str | None:
    return None if row["best_place"] == row["worst_place"] else f"{row['best_place']}--{row['worst_place']}"


def _parameters(row: Mapping[str, Any]) -> str | None:
    return None if row["parameters"] is None else f"{row['parameters']:,}".replace(",", "\\,")


def _seconds(row: Mapping[str, Any]) -> str | None:
    """With at least two digits that matter."""
    seconds = row["runtime_s"]
    return f"{seconds:.{max(1 - math.floor(math.log10(seconds)), 0)}f}" if seconds else None
