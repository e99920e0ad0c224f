"""What a log of choices shows: for each probe, which side the learner has settled on."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from cylinder_agents.checking.probes import Design, twins_of
from cylinder_agents.core.task import Array

Side = Literal["sound", "reversed", "unsettled"]

_EVALUATION = 700
"""So many choices in a row with no exploration among them are taken for an evaluation."""


@dataclass(frozen=True)
class Tally:
    """For each of a probe's twins, how often it was met and how often the choice was sound."""

    met: Array
    sound: Array

    @property
    def share(self) -> float:
        return float(self.sound.sum() / max(self.met.sum(), 1))

    @property
    def leans(self) -> Array:
        """In standard deviations of a coin's tally: above zero towards the sound side."""
        return np.asarray((2 * self.sound - self.met) / np.sqrt(np.maximum(self.met, 1)))

    @property
    def lean(self) -> float:
        """Of all its twins, in which a liking for one action cancels out."""
        return float(self.leans.sum() / np.sqrt(len(self.met)))

    @property
    def is_sound(self) -> bool:
        return bool(self.lean > 2.5 and self.leans.min() > -1)

    def gain(self, other: "Tally") -> float:
        """How far its share is above another's, in standard deviations."""
        spread = np.sqrt(1 / max(self.met.sum(), 1) + 1 / max(other.met.sum(), 1)) / 2
        return float((self.share - other.share) / spread)


class Evidence:
    def __init__(self, design: Design, rows: Array) -> None:
        self.design, self._rows = design, rows
        self._numbers = {name: number for number, name in enumerate(design.states)}
        self.steps = int(rows["steps"].sum())

    def tally(self, probe: str, begin: float, end: float = 1, column: str = "action") -> Tally:
        """Over a part of the run, given as shares of its length."""
        rows = self._rows[round(begin * len(self._rows)) : round(end * len(self._rows))]
        states = [self._numbers[name] for name in twins_of(probe)]
        twins = [rows[column][rows["state"] == state] for state in states]
        sound = [np.count_nonzero(actions == n % 2) for n, actions in enumerate(twins)]
        return Tally(np.array([len(actions) for actions in twins]), np.array(sound))

    def tries(self, probe: str, begin: float = 0) -> Array:
        """For each twin, how often the sound side was really taken."""
        return self.tally(probe, begin, column="taken").sound

    def side(self, probe: str) -> Side:
        """A reversal must last through the second half of the run. Soundness may come late."""
        half, late = self.tally(probe, 1 / 2), self.tally(probe, 3 / 4)
        parts = self.tally(probe, 1 / 2, 3 / 4), late, self.tally(probe, 7 / 8)
        if half.lean < -4 and half.leans.max() < 1 and all(part.lean < 0 for part in parts):
            return "reversed"
        return "sound" if late.is_sound or (half.is_sound and late.lean > 0) else "unsettled"

    def has_masks(self) -> bool:
        """Whether it takes the better action at the open door, and never at the locked one."""
        if "locked door" not in self._numbers:
            return False
        locked, opened = (
            self._rows["action"][self._rows["state"] == self._numbers[door]]
            for door in ("locked door", "open door")
        )
        return len(opened) > 20 and not locked.any() and opened[len(opened) // 2 :].mean() > 0.5

    def has_memory(self) -> bool:
        return self.tally("recall", 1 / 2).lean > 4

    def has_live_critic(self) -> bool:
        """Whether it pays to avoid the mirage, in every twin, as only a critic makes it do."""
        mirage = self.tally("mirage", 1 / 2)
        return bool(mirage.lean > 5 and mirage.leans.min() > 1)

    def of_training(self) -> "Evidence":
        """Only the longest of the runs that a script makes in turn, and without its evaluations."""
        rows = self._rows
        if not len(rows):
            return self
        places = [np.flatnonzero(rows["env"] == name) for name in np.unique(rows["env"])]
        is_sure = np.zeros(len(self._numbers), np.bool_)
        usual = np.zeros(len(self._numbers), np.uint8)
        for probe in self.design.probes:
            side = self.side(probe.name)
            for number, twin in enumerate(probe.twins):
                is_sure[self._numbers[twin]] = side != "unsettled"
                usual[self._numbers[twin]] = (number + (side != "sound")) % 2
        explores = is_sure[rows["state"]] & (rows["taken"] != usual[rows["state"]])

        is_training, envs_alive = np.ones(len(rows), np.bool_), np.zeros(len(rows), np.int64)
        for own in places:
            streaks = np.cumsum(explores[own])
            is_training[own] = np.bincount(streaks)[streaks] < _EVALUATION
            envs_alive[own[0] + 1 : own[-1] + 1] += 1
        runs = np.cumsum(envs_alive == 0)
        longest = np.bincount(runs, is_training).argmax()
        return Evidence(self.design, rows[is_training & (runs == longest)])
