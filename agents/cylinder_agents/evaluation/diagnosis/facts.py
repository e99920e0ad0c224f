"""What a diagnosis says. docs/diagnosis.md explains each field."""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from cylinder_agents.core.task import Array, with_options
from cylinder_agents.support.plain_json import without_infinities
from cylinder_envs.core.grid import Grid

SCALARS = (
    "estimate",
    "policy_value",
    "optimal_value",
    *(
        f"{states}/{figure}"
        for states in ("visited", "all_states")
        for figure in ("overestimation", "true_error", "bellman_error", "best_first")
    ),
    "stuck",
    "win_error",
    "fitted_gamma",
)
"""The figures that are followed through a training. A slash leads into a field."""


@dataclass(frozen=True)
class Figures:
    """Means over some states. One is None if the agent has no estimates, or there is no optimum."""

    estimate: float | None
    policy_value: float
    optimal_value: float | None
    overestimation: float | None
    """The estimate minus the true value of the agent's own play."""
    true_error: float | None
    """The same, without its sign."""
    bellman_error: float | None
    """How far the estimate is from the reward plus its own next estimate, without the sign."""
    above_optimal: float | None
    """The share of the states in which it expects more than perfect play is worth."""
    best_first: float | None
    """The share of the states in which the action that it ranks first is a best one."""


@dataclass(frozen=True)
class AtDistance(Figures):
    distance: int | None
    """The fewest moves to a win, for a player who sees everything. None where there is no win."""
    share: float


@dataclass(frozen=True)
class Part:
    """What the moves that are made at one distance, or in one region, add to the gap."""

    at: int | None
    loss: float


@dataclass(frozen=True)
class Loop:
    share: float
    """Of the starts, those whose episode ends up in it."""
    length: int
    states: list[Any]
    """The first few, as `start` takes them."""
    keys: list[str]


@dataclass(frozen=True, eq=False)
class Pictured:
    """The arrays behind the figures."""

    points: dict[str, Array]
    """For a sample of the states in `by_distance`: each value that is known, and the distance."""
    grid: Grid | None
    maps: dict[str, Array]
    """In the grid's shape, with NaN where no state counts. `policy` has a layer for each action."""
    keys: tuple[str, ...]
    arrows: dict[int, str]


@dataclass(frozen=True)
class Facts:
    env: str
    options: dict[str, Any]
    changed_options: dict[str, Any]
    """Those that differ from the id's own."""
    agent: str
    observes: str
    gamma: float
    reward: str
    play: str
    method: str
    exact: bool
    episodes: int | None
    reference: str
    estimate: float | None
    policy_value: float
    optimal_value: float | None
    gap: float | None
    starts: Figures
    visited: Figures
    all_states: Figures | None
    by_distance: list[AtDistance]
    """Over all states, or over those visited where `all_states` is None."""
    win_error: float | None
    """The estimate minus the reward, where the agent's move wins. It should be 0."""
    fitted_gamma: float | None
    """The discount under which its other estimates agree best with their next ones."""
    loss: dict[str, list[Part]]
    """The gap in parts, by distance and by the game's own regions."""
    stuck: float | None
    """The share of the starts from which it loops for ever. None if it samples, or keys stick."""
    loop_count: int
    loops: list[Loop]
    """Those that catch the most starts."""
    notes: list[str]
    pictured: Pictured | None = field(default=None, repr=False, compare=False)

    @property
    def game(self) -> str:
        return with_options(self.env, self.changed_options)

    def scalars(self) -> dict[str, float]:
        """The main figures by name, for a logger. Missing and infinite ones are left out."""
        found = {}
        for name in SCALARS:
            value: Any = self
            for part in name.split("/"):
                value = value and getattr(value, part)
            if value is not None and math.isfinite(value):
                found[name] = float(value)
        return found

    def to_json(self) -> dict[str, Any]:
        """JSON has no infinity, so a value without bounds is None."""
        found: dict[str, Any] = without_infinities(asdict(replace(self, pictured=None)))
        del found["pictured"]
        return found
