"""A diagnosis's figures as text and tables, which the command prints and the page lays out."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cylinder_agents.core.table import OWN_REWARD
from cylinder_agents.evaluation.diagnosis.facts import SHARES, AtDistance, Basis, Facts, Loop, Part
from cylinder_agents.evaluation.scores import COMPUTED, EVERY_START, SAMPLED
from cylinder_agents.solvers.problem import OMNISCIENT

NO_WIN = "no win"
MOST_PARTS = 8

_MOST_BANDS, _MOST_LOOPS, _MOST_KEYS = 8, 3, 8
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
    if value is None or name not in found.intervals:
        return "" if value is None else written(value)
    low, high = map(written, found.intervals[name])
    return f"≈{written(value)} ({low} to {high})"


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


def by_distance(found: Facts) -> Table | None:
    """With neighbours joined, so that it fits on a screen. None where nothing is a win."""
    rows = [row for row in found.by_distance if row.distance is not None]
    size = -(-len(rows) // _MOST_BANDS) or 1
    bands = [rows[first : first + size] for first in range(0, len(rows), size)]
    bands += [[row] for row in found.by_distance if row.distance is None]
    return Table.of([_band(found, band) for band in bands]) if bands else None


def losses(found: Facts) -> list[Table]:
    return [_largest(found, name, parts) for name, parts in found.loss.items() if parts]


def largest(parts: list[Part]) -> list[Part]:
    """Those that a table lists."""
    count = MOST_PARTS + (len(parts) == MOST_PARTS + 1)
    return sorted(parts, key=lambda part: -abs(part.loss))[:count]


def loops(found: Facts) -> Table | None:
    shown = found.loops[:_MOST_LOOPS]
    return Table.of([_loop(found, loop) for loop in shown]) if shown else None


def _setting(basis: Basis) -> tuple[str, str]:
    return basis.play, objective(basis)


def _how_found(basis: Basis) -> str:
    if basis.method == SAMPLED:
        return f"estimated from {basis.episodes:,} episodes, with 95% intervals"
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


def _about(basis: Basis | None) -> str:
    return "≈" * (basis is not None and basis.method == SAMPLED)


def _band(found: Facts, band: list[AtDistance]) -> dict[str, str]:
    def mean(field: str, written: Callable[[float], str] = number) -> str:
        rows = [row for row in band if getattr(row, field) is not None]
        values, shares = [getattr(row, field) for row in rows], [row.share for row in rows]
        basis = found.critic if field in ("estimate", "true_value") else found
        is_sample = _about(basis) or "≈" * (found.all_states is not None and bool(found.episodes))
        return is_sample + written(float(np.average(values, weights=shares))) if rows else ""

    first, last = band[0].distance, band[-1].distance
    return {
        "distance": place(found, "distance", first) + (f" to {last}" if len(band) > 1 else ""),
        "share": percent(sum(row.share for row in band)),
        **{name: mean(field) for field, name in value_names(found).items()},
        "best key first": mean("best_first", percent),
    }


def _largest(found: Facts, name: str, parts: list[Part]) -> Table:
    """The rest are summed, so the rows still add up to the gap."""
    listed, total = largest(parts), sum(part.loss for part in parts)
    rows = {place(found, name, part.at): part.loss for part in listed}
    if rest := [part.loss for part in parts if part not in listed]:
        rows[f"the other {len(rest):,}"] = sum(rest)
    has_shares = 0 < total < math.inf
    return Table.of(
        [
            {
                name: at,
                "loss": _about(found) + number(loss),
                "share": f"{loss / total:z.1%}" if has_shares else "",
            }
            for at, loss in (rows | {"in all": total}).items()
        ]
    )


def _loop(found: Facts, loop: Loop) -> dict[str, str]:
    more = f" ... ({loop.length:,} moves)" if loop.length > _MOST_KEYS else ""
    return {
        "starts caught": _about(found) + percent(loop.share),
        "keys repeated": " ".join(loop.keys[:_MOST_KEYS]) + more,
        "why": "the mask forbids a key, which does nothing" * loop.is_masked,
    }
