"""What a diagnosis says. docs/diagnosis.md explains each field."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from cylinder_agents.core.task import Array, with_options
from cylinder_agents.evaluation.statistics import Interval
from cylinder_agents.support.plain_json import without_infinities
from cylinder_envs.core.grid import Grid

SCALARS = (
    "estimate",
    "true_value",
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
    "entropy",
)
"""The figures that are followed through a training."""

SHARES = ("best_first", "above_optimal")
"""The fields of `Figures` that lie from 0 to 1."""

RETURNS = ("policy_value", "true_value")
"""Those that are means of what the episodes were worth."""

UNKNOWN = (-math.inf, math.inf)
"""The interval of an estimate that is infinite, or comes from one episode."""

OTHERS = "others"
"""Stands for the parts of a loss that a table does not list."""

_MOST_PARTS, _MOST_BANDS = 8, 8


def finite_scalars(figure: Callable[[str], float | None]) -> dict[str, float]:
    found = {name: figure(name) for name in SCALARS}
    return {name: v for name, v in found.items() if v is not None and math.isfinite(v)}


@dataclass(frozen=True, kw_only=True)
class Figures:
    """Means over some states. One is None if the agent has no critic, or none of them counts."""

    policy_value: float | None = None
    optimal_value: float | None = None
    best_first: float | None = None
    """The share of the states in which the action that it ranks first is a best one."""
    estimate: float | None = None
    true_value: float | None = None
    """What the estimate should be: the value of the play that it is of, under its own objective."""
    overestimation: float | None = None
    """The estimate minus the true value."""
    true_error: float | None = None
    """The same, without its sign."""
    bellman_error: float | None = None
    """How far the estimate is from the reward plus its own next estimate, without the sign."""
    above_optimal: float | None = None
    """The share of the states in which it expects more than perfect play is worth."""


@dataclass(frozen=True, kw_only=True)
class AtDistance(Figures):
    distance: int | None
    """The fewest moves to a win, for a player who sees everything. None where there is no win."""
    share: float
    critic_share: float | None = None
    """The same, in the play that the critic estimates."""


@dataclass(frozen=True)
class Part:
    """What the moves that are made at one distance, or in one region, add to the gap."""

    at: int | None
    loss: float


def bands_of(table: list[AtDistance]) -> list[list[AtDistance]]:
    """Neighbours together, so that they fit on a screen."""
    rows = [row for row in table if row.distance is not None]
    size = math.ceil(len(rows) / _MOST_BANDS) or 1
    bands = [rows[first : first + size] for first in range(0, len(rows), size)]
    return bands + [[row] for row in table if row.distance is None]


def band_name(band: list[AtDistance]) -> str:
    return f"distance/{band[0].distance}" + f" to {band[-1].distance}" * (len(band) > 1)


def largest(parts: list[Part]) -> list[Part]:
    """Those that a table lists."""
    count = _MOST_PARTS + (len(parts) == _MOST_PARTS + 1)
    return sorted(parts, key=lambda part: -abs(part.loss))[:count]


@dataclass(frozen=True)
class Loop:
    share: float
    """Of the starts, those whose episode ends up in it."""
    length: int
    states: list[Any]
    """The first few, as `start` takes them."""
    keys: list[str]
    is_masked: bool
    """Whether the action mask forbids one of those keys."""
    command: str
    """It shows the loop."""


@dataclass(frozen=True)
class WorstCase:
    start: Any
    """The start that wastes most moves. In an env with a table, the state that loses most."""
    command: str


@dataclass(frozen=True)
class Basis:
    """Which play some figures are of, under which objective, and how they were found."""

    play: str
    gamma: float
    reward: str
    method: str
    episodes: int | None


@dataclass(frozen=True, eq=False)
class Pictured:
    """The arrays behind the figures."""

    points: dict[str, Array]
    """For a sample of the `visited` and of the `unvisited` states: estimates and true values."""
    grid: Grid | None
    maps: dict[str, Array]
    """In the grid's shape, with NaN where no state counts. `policy` has a layer for each action."""
    keys: tuple[str, ...]
    arrows: dict[int, str]


@dataclass(frozen=True, kw_only=True)
class Facts(Basis):
    """Its own `play`, `gamma`, `reward`, `method` and `episodes` are about its play's figures."""

    env: str
    options: dict[str, Any]
    changed_options: dict[str, Any]
    """Those that differ from the id's own."""
    agent: str
    observes: str
    exact: bool
    """Whether the figures of both the play and the critic are."""
    reference: str
    starts: Figures
    visited: Figures
    all_states: Figures | None = None
    unvisited: Figures | None = None
    """Over the states that get less than a hundredth of the average state's visits."""
    by_distance: list[AtDistance]
    """Over all states, or over those visited where `all_states` is None."""
    intervals: dict[str, Interval]
    """At 95%, for the figures that are estimates. They are named as `scalars` names them."""
    part_intervals: dict[str, Interval]
    """The same for parts, named like "distance/3/estimate", "loss/cell/59" and "loops/0"."""

    policy_value: float
    optimal_value: float
    """Only the omniscient player's bound where the optimum is unknown, as on MazeRandom-v0."""
    gap: float
    optimal_moves: float | None = None
    wasted_moves: float | None = None
    """Its mean moves beyond those of perfect play, where a time-out counts as the move limit."""
    entropy: float | None = None
    """That of its action probabilities in nats, where it goes. None if it does not give them."""
    loss: dict[str, list[Part]]
    """The gap in parts that add up exactly, by distance and by the game's own regions. A move's
    part is how much worse it is than the best move, times its discounted visits."""
    stuck: float | None = None
    """The share of the starts from which it loops for ever. None if it samples, or keys stick."""
    loop_count: int
    loops: list[Loop]
    """Those that catch the most starts."""
    worst_case: WorstCase | None

    critic: Basis | None = None
    estimate: float | None = None
    true_value: float | None = None
    relative_error: float | None = None
    """`visited.true_error`, as a share of the size of the values there."""
    critic_has_luck: bool = False
    """Whether the luck of sampled episodes adds to its errors, which are then upper bounds."""
    win_error: float | None = None
    """What its estimates add to the reward of a move that ends the episode. It should be 0."""
    fitted_gamma: float | None = None
    """The discount under which its estimates agree best with their next ones."""

    verdict: Literal["sound", "undertrained", "suspect", "inconclusive"]
    at_fault: list[Literal["policy", "critic"]]
    suspects: list[str]
    """The faults whose targets its estimates fit, by the names that `check` gives them."""
    resembles: list[str]
    """Those that its estimates fit, but no better than a sound critic's might while it learns."""
    notes: list[str]
    pictured: Pictured | None = field(default=None, repr=False, compare=False)

    @property
    def note(self) -> str | None:
        """The notes in one text, as a score has them."""
        return " ".join(self.notes) or None

    @property
    def game(self) -> str:
        return with_options(self.env, self.changed_options)

    def figure(self, name: str) -> float | None:
        """A slash in the name leads into a field."""
        states, _, own = name.rpartition("/")
        found: float | None = getattr(getattr(self, states) if states else self, own, None)
        return found

    def scalars(self) -> dict[str, float]:
        """The main figures by name, for a logger. Missing and infinite ones are left out."""
        return finite_scalars(self.figure)

    def to_json(self) -> dict[str, Any]:
        """JSON has no infinity, so a value without bounds is None."""
        found: dict[str, Any] = without_infinities(asdict(replace(self, pictured=None)))
        del found["pictured"]
        return found
