"""A run folder: everything needed to understand, score or resume one training run."""

import csv
import io
import json
import platform
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias

from cylinder_agents.core.task import Array
from cylinder_agents.evaluation.diagnosis.facts import SCALARS
from cylinder_agents.learning.config import Config
from cylinder_envs.support.errors import CylinderError, check_format
from cylinder_envs.support.files import (
    PathLike,
    decode,
    read_bytes,
    reporting,
    write_bytes,
    write_text,
)

FORMAT = 1
BEST, LATEST = "best.safetensors", "latest.safetensors"

DESCRIPTION, METRICS = "run.json", "metrics.csv"
_MAX_TEXT_BYTES = 1 << 24  # room for the most evaluations that a config may ask for
_SCORES = ("steps", "seconds", "win_rate", "mean_moves", "optimal_moves")
_INTERVALS = ("mean_moves_low", "mean_moves_high", "win_rate_low", "win_rate_high")
_PACKAGES = (
    "cylinder-gym",
    "gymnasium",
    "numba",
    "numpy",
    "sb3-contrib",
    "stable-baselines3",
    "torch",
)

Arrays: TypeAlias = Mapping[str, Array]
"""Weights by name, as a safetensors file holds them."""


@dataclass(frozen=True)
class Metrics:
    """The scores of greedy play at one checkpoint. Every checkpoint plays the same starts."""

    steps: int
    seconds: float
    win_rate: float
    mean_moves: float
    optimal_moves: float
    diagnosis: dict[str, float] = field(default_factory=dict)
    """The figures of its diagnosis, by their names in `SCALARS`. Some may be missing."""
    mean_moves_low: float | None = None
    mean_moves_high: float | None = None
    win_rate_low: float | None = None
    win_rate_high: float | None = None
    """The 95% intervals, where those games are only a sample."""

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Metrics":
        """From its fields, or from a row of the table."""
        steps, seconds, win_rate, moves, optimal = (float(values[name]) for name in _SCORES)
        cells = dict(values.get("diagnosis", values))
        diagnosis = {name: float(cells[name]) for name in SCALARS if cells.get(name, "") != ""}
        ends = (None if values.get(n) in (None, "") else float(values[n]) for n in _INTERVALS)
        return cls(int(steps), seconds, win_rate, moves, optimal, diagnosis, *ends)

    def scores(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in _SCORES}


@dataclass(frozen=True)
class Run:
    folder: Path
    config: Config

    @staticmethod
    def is_at(folder: PathLike) -> bool:
        return (Path(folder) / DESCRIPTION).is_file()

    @classmethod
    def create(cls, folder: PathLike, config: Config) -> "Run":
        folder = Path(folder)
        if cls.is_at(folder):
            raise CylinderError(f"{folder} already holds a run. Resume it, or choose a new folder.")
        with reporting("write", folder):
            folder.mkdir(parents=True, exist_ok=True)
            if any(not path.name.startswith(".") for path in folder.iterdir()):
                raise CylinderError(f"{folder} is not empty. Choose a new folder for the run.")
        description = {
            "format": FORMAT,
            "config": config.model_dump(),
            "env_options": config.task.game.options,
            "versions": {"python": platform.python_version()} | {p: version(p) for p in _PACKAGES},
        }
        write_text(folder / DESCRIPTION, json.dumps(description, indent=2) + "\n")
        return cls(folder, config)

    @classmethod
    def open(cls, folder: PathLike) -> "Run":
        path = Path(folder) / DESCRIPTION
        text = decode(read_bytes(path, _MAX_TEXT_BYTES))
        try:
            description = json.loads(text)
            check_format("run", description["format"], FORMAT)
            return cls(Path(folder), Config.read(description["config"]))
        except (ValueError, KeyError, TypeError) as error:
            cause = error if isinstance(error, CylinderError) else f"It is damaged ({error!r})."
            raise CylinderError(f"{path}: {cause}") from None

    def metrics(self) -> list[Metrics]:
        """Every evaluation up to the last checkpoint."""
        if not self.has(LATEST):
            return self._table()
        with self._reading(LATEST) as file:
            notes = _notes_in(file)
            last = Metrics.of(notes["metrics"])
            if "earlier" in notes:
                return [*map(Metrics.of, notes["earlier"]), last]
        return [*(row for row in self._table() if row.steps < last.steps), last]

    def write_metrics(self, rows: Sequence[Metrics]) -> bool:
        """Write metrics.csv. False if it is locked, as by a spreadsheet on Windows."""
        with suppress(CylinderError):
            if self._table() == list(rows):
                return True
        text = io.StringIO()
        table = csv.DictWriter(text, [*_SCORES, *SCALARS, *_INTERVALS], lineterminator="\n")
        table.writeheader()
        for row in rows:
            table.writerow(row.scores() | row.diagnosis | {n: getattr(row, n) for n in _INTERVALS})
        try:
            write_text(self.folder / METRICS, text.getvalue())
        except CylinderError as error:
            if not isinstance(error.__cause__, PermissionError):
                raise
            return False
        return True

    def has(self, weights: str) -> bool:
        return (self.folder / weights).is_file()

    def save(
        self, weights: str, arrays: Arrays, metrics: Metrics, earlier: Sequence[Metrics] = ()
    ) -> None:
        from safetensors.numpy import save

        notes = {"metrics": vars(metrics), "earlier": [vars(row) for row in earlier]}
        texts = {name: json.dumps(note) for name, note in notes.items()}
        write_bytes(self.folder / weights, save(dict(arrays), texts))

    def load(self, weights: str) -> tuple[dict[str, Array], Metrics]:
        """The arrays in a weights file, and how they scored."""
        with self._reading(weights) as file:
            names = file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
            return arrays, Metrics.of(_notes_in(file)["metrics"])

    def score(self, weights: str) -> Metrics:
        """How the weights in a file scored, without loading them."""
        with self._reading(weights) as file:
            return Metrics.of(_notes_in(file)["metrics"])

    @contextmanager
    def _reading(self, weights: str) -> Iterator[Any]:
        from safetensors import SafetensorError, safe_open

        path = self.folder / weights
        if not self.has(weights):
            raise CylinderError(f"{path} is missing. If the run was stopped early, resume it.")
        with reporting("read", path):
            try:
                with safe_open(path, "numpy") as file:
                    yield file
            except (SafetensorError, KeyError, TypeError, ValueError) as error:
                raise CylinderError(f"{path} is damaged: {error}.") from None

    def _table(self) -> list[Metrics]:
        path = self.folder / METRICS
        text = decode(read_bytes(path, _MAX_TEXT_BYTES)) if path.exists() else ""
        try:
            return [Metrics.of(row) for row in csv.DictReader(io.StringIO(text))]
        except (ValueError, KeyError, TypeError) as error:
            raise CylinderError(f"{path} is damaged ({error!r}).") from None


def _notes_in(file: Any) -> dict[str, Any]:
    """The metrics that `Run.save` put in an open safetensors file's metadata."""
    texts = file.metadata()
    return {name: json.loads(texts[name]) for name in ("metrics", "earlier") if name in texts}
