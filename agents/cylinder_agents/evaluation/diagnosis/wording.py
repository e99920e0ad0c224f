"""A diagnosis's figures as text and tables, which the command prints and the page lays out."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cylinder_agents.core.table import OWN_REWARD
from cylinder_agents.evaluation.diagnosis.facts import (
    OTHERS,
    SHARES,
    AtDistance,
    Basis,
    Facts,
    Loop,
    Part,
    band_name,
    bands_of,
    largest,
)
from cylinder_agents.evaluation.scores import COMPUTED, EVERY_START, SAMPLED
from cylinder_agents.evaluation.statistics import Interval
from cylinder_agents.solvers.problem import OMNISCIENT

NO_WIN = "no win"

_MOST_LOOPS, _MOST_KEYS = 3, 8
_OF_CRITIC = ("estimate", "true_value")
_SETS = {
    "starts": "starts",
    "visited": "visited",
    "unvisited": "not visited",
    "all_states": "all states",
}


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: list[list[str]]

    @classmethod
    def of(cls, records: list[dict[str, str]]) -> "Table":
        """Without the columns that are empty."""
        headings = [name for name in records[0] if any(record[name] for record in records)]
        return cls(headings, [[record[name] for name in headings] for record in records])


def number(value: float) -> str:
    """To two decimals, or to three digits that count if it is small."""
    if math.isnan(value):  # infinities cancelled
        return "-"
    if abs(value) >= 1e7:
        return f"{value:.2e}"
    return (
        f"{value:z.2f}" if abs(value) >= 1 or abs(value) < 5e-7 else f"{value:.{_digits(value)}f}"
    )


def _digits(value: float) -> int:
    return min(2 - math.floor(math.log10(abs(value))), 4 if abs(value) >= 5e-4 else 6)


def percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    if 1e-9 < min(share, 1 - share) < 0.001:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:z.1%}"


def stated(found: Facts, name: str, written: Callable[[float], str] = number) -> str:
    """A figure by its name in `scalars`, with its interval if it is an estimate."""
    value = found.figure(name)
    return "" if value is None else _estimate(value, found.intervals.get(name), written)


def best_play(found: Facts) -> str:
    return "all-seeing play" if found.reference == OMNISCIENT else "perfect play"


def value_names(found: Facts) -> dict[str, str]:
    """What each value is called, by its field. A true value that is the play's is left out."""
    names = {"policy_value": "own play", "optimal_value": best_play(found)}
    if found.critic and _setting(found.critic) != _setting(found):
        names = {"true_value": "true value"} | names
    return {"estimate": "estimate"} | names if found.critic else names


def widest(found: Facts) -> str:
    """The states that `by_distance` and the maps are about."""
    if found.all_states is None:
        return "the states that it visits"
    return "all states" if found.method == COMPUTED else "a sample of all states"


def is_sample(found: Facts, basis: Basis | None) -> bool:
    """Whether its figures over the `widest` states are estimates."""
    if basis is None or basis.method == COMPUTED:
        return False
    return basis.method == SAMPLED or found.all_states is not None


def place(found: Facts, name: str, at: int | None) -> str:
    """A distance or a region, and where the maps have it."""
    grid = found.pictured and found.pictured.grid
    if at is None or name == "distance" or not (grid and grid.is_numbered):
        return NO_WIN if at is None else str(at)
    row, column = divmod(at, grid.shape[1])
    return f"{at} ({grid.rows.name} {row}, {grid.columns.name} {column})"


def objective(basis: Basis) -> str:
    reward = "the env's own reward" if basis.reward == OWN_REWARD else f"the {basis.reward} reward"
    return f"{reward} and gamma {basis.gamma:.10g}"


def exactness(found: Facts) -> str:
    play, critic = _how_found(found), found.critic and _how_found(found.critic)
    if critic and critic != play:
        return f"the figures of its play are {play}, and those of its critic {critic}"
    return f"the figures are {play}"


def play_table(found: Facts) -> Table:
    names = {"policy_value": "own play", "optimal_value": best_play(found)}
    return _over_sets(found, names | {"best_first": "best key first"})


def critic_table(found: Facts) -> Table:
    return _over_sets(
        found,
        {
            "estimate": "estimate",
            "true_value": "true value",
            "overestimation": "over-estimation",
            "true_error": "true error",
            "bellman_error": "Bellman error",
            "above_optimal": f"expects above {best_play(found)}",
        },
    )


def caption(basis: Basis) -> str:
    return f"{basis.play} play, with {objective(basis)}"


def marks(found: Facts) -> list[str]:
    """Two checks of the estimates against themselves."""
    said = []
    if found.win_error is not None:
        said.append(f"It adds {stated(found, 'win_error')} to the reward of an ending (ideally 0).")
    if found.critic and found.fitted_gamma is not None:
        fitted = stated(found, "fitted_gamma", lambda gamma: f"{gamma:z.3f}")
        said.append(f"Its estimates fit gamma {fitted} best (ideally {found.critic.gamma:.10g}).")
    return said


def by_distance(found: Facts) -> list[Table]:
    """With intervals, the critic's columns need a table of their own. Empty if nothing is a win."""
    bands, names = bands_of(found.by_distance), value_names(found)
    columns = [names | {"best_first": "best key first"}]
    if is_sample(found, found.critic):
        columns = [
            {field: name for field, name in columns[0].items() if (field in _OF_CRITIC) == is_its}
            for is_its in (False, True)
        ]
    return [Table.of([_band(found, band, each) for band in bands]) for each in columns if bands]


def losses(found: Facts) -> list[Table]:
    return [_largest(found, name, parts) for name, parts in found.loss.items() if parts]


def loops(found: Facts) -> Table | None:
    shown = enumerate(found.loops[:_MOST_LOOPS])
    rows = [_loop(loop, found.part_intervals.get(f"loops/{number}")) for number, loop in shown]
    return Table.of(rows) if rows else None


def _setting(basis: Basis) -> tuple[str, str]:
    return basis.play, objective(basis)


def _how_found(basis: Basis) -> str:
    if basis.method == SAMPLED:
        episodes = f"{basis.episodes:,} episode" + "s" * (basis.episodes != 1)
        return f"estimated from {episodes}, with 95% intervals"
    return "exact, played from every start" if basis.method == EVERY_START else "exact"


def _over_sets(found: Facts, names: dict[str, str]) -> Table:
    """A row for each figure, and a column for each set of states."""
    rows = [
        {"mean over": label}
        | {
            heading: stated(found, f"{states}/{name}", percent if name in SHARES else number)
            for states, heading in _SETS.items()
        }
        for name, label in names.items()
    ]
    return Table.of([row for row in rows if row["starts"]])


def _estimate(
    value: float, interval: Interval | None, written: Callable[[float], str] = number
) -> str:
    if interval is None:
        return written(value)
    error = " to ".join(map(written, interval)) if interval[1] < math.inf else "error unknown"
    return f"≈{written(value).lstrip('<>')} ({error})"


def _band(found: Facts, band: list[AtDistance], names: dict[str, str]) -> dict[str, str]:
    def mean(field: str) -> str:
        rows = [row for row in band if getattr(row, field) is not None]
        if not rows:
            return ""
        shares = [row.critic_share if field in _OF_CRITIC else row.share for row in rows]
        value = float(np.average([getattr(row, field) for row in rows], weights=np.array(shares)))
        interval = found.part_intervals.get(f"{band_name(band)}/{field}")
        return _estimate(value, interval, percent if field in SHARES else number)

    first, last, is_critics = band[0].distance, band[-1].distance, "policy_value" not in names
    shares = [(row.critic_share or 0) if is_critics else row.share for row in band]
    return {
        "distance": place(found, "distance", first) + (f" to {last}" if len(band) > 1 else ""),
        "share" + " of the sample" * is_sample(found, found): percent(sum(shares)),
        **{name: mean(field) for field, name in names.items()},
    }


def _largest(found: Facts, name: str, parts: list[Part]) -> Table:
    """The rest are summed, so the rows still add up to the gap."""
    listed, total = largest(parts), sum(part.loss for part in parts)
    rows = {place(found, name, part.at): (part.loss, str(part.at)) for part in listed}
    if rest := [part.loss for part in parts if part not in listed]:
        rows[f"the other {len(rest):,}"] = sum(rest), OTHERS
    intervals = found.part_intervals | {f"loss/{name}/all": found.intervals.get("gap")}
    has_shares = 0 < total < math.inf and found.method != SAMPLED
    return Table.of(
        [
            {
                name: at,
                "loss": _estimate(loss, intervals.get(f"loss/{name}/{key}")),
                "share": f"{loss / total:z.1%}" if has_shares else "",
            }
            for at, (loss, key) in (rows | {"in all": (total, "all")}).items()
        ]
    )


def _loop(loop: Loop, interval: Interval | None) -> dict[str, str]:
    more = f" ... ({loop.length:,} moves)" if loop.length > _MOST_KEYS else ""
    return {
        "starts caught": _estimate(loop.share, interval, percent),
        "keys repeated": " ".join(loop.keys[:_MOST_KEYS]) + more,
        "why": "the mask forbids a key, which does nothing" * loop.is_masked,
    }
