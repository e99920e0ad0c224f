"""A diagnosis in sentences and tables, which the command prints and the page lays out."""

import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cylinder_agents.core.table import OWN_REWARD
from cylinder_agents.evaluation.diagnosis.facts import AtDistance, Facts, Figures, Loop, Part
from cylinder_agents.evaluation.scores import COMPUTED, EVERY_START
from cylinder_agents.solvers.problem import OMNISCIENT

NO_WIN = "no win"

_MOST_BANDS, _MOST_PARTS, _MOST_LOOPS, _MOST_KEYS = 8, 5, 3, 8
_ERRORS = {
    "overestimation": "over-estimation",
    "true_error": "true error",
    "bellman_error": "Bellman error",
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


def number(value: float | None) -> str:
    if value is None:
        return ""
    if math.isnan(value):  # infinities cancelled
        return "-"
    return f"{value:z.4f}" if abs(value) < 1e7 else f"{value:.3e}"


def percent(share: float | None) -> str:
    """Only all is 100%, and only none is 0%."""
    if share is None:
        return ""
    if 1e-9 < min(share, 1 - share) < 0.001:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:z.1%}"


def best_play(found: Facts) -> str:
    return "all-seeing play" if found.reference == OMNISCIENT else "perfect play"


def value_names(found: Facts) -> dict[str, str]:
    """What each of the three values is called, by its field, if it is known."""
    names = {"estimate": "estimate", "policy_value": "own play", "optimal_value": best_play(found)}
    return {field: name for field, name in names.items() if getattr(found, field) is not None}


def widest(found: Facts) -> str:
    """The states that `by_distance` and the pictures are about."""
    if found.all_states is None:
        return "the states that it visits"
    return "all states" if found.method == COMPUTED else "a sample of all states"


def setting(found: Facts) -> str:
    reward = "the env's own reward" if found.reward == OWN_REWARD else f"reward {found.reward}"
    return f"{found.play} play, gamma {found.gamma:.10g}, {reward}"


def exactness(found: Facts) -> str:
    if found.method == COMPUTED:
        return "exact, computed over every state"
    if found.method == EVERY_START:
        but = ", but for the sample of all states" if found.all_states else ""
        return f"exact, played from every start{but}"
    return f"an estimate from {found.episodes:,} episodes"


def verdict(found: Facts) -> list[str]:
    """What matters most, in a sentence each."""
    own, best, visited = number(found.policy_value), best_play(found), found.visited
    if found.estimate is None:
        said = [f"From the starts, its play is worth {own}. It has no estimates of its own."]
    else:
        said = [f"From the starts, it expects {number(found.estimate)}. Its play is worth {own}."]
    if found.gap is not None:
        is_short = any(found.loss.values())
        by = "infinitely" if math.isinf(found.gap) else number(found.gap)
        gap = f"so the agent falls {by} short" if is_short else "so the agent loses nothing"
        said.append(f"{best.capitalize()} is worth {number(found.optimal_value)}, {gap}.")
        if found.reference == OMNISCIENT:
            said.append("That is a bound, not the optimum: the agent cannot see everything.")
        if is_short:
            said.append(f"It ranks a best key first on {percent(visited.best_first)} of its moves.")
    if found.stuck:
        loops = f"one of {found.loop_count:,} loops" if found.loop_count > 1 else "a loop"
        said.append(f"From {percent(found.stuck)} of the starts it goes round {loops} for ever.")
    return said


def remarks(found: Facts) -> list[str]:
    """Two checks of the estimates against themselves."""
    said = []
    if found.win_error is not None:
        said.append(
            "On a move that ends the episode, its estimate minus the reward is "
            f"{number(found.win_error)} (ideally 0)."
        )
    if found.fitted_gamma is not None:
        said.append(
            f"Its estimates fit each other best with gamma {number(found.fitted_gamma)} "
            f"(ideally {found.gamma:.10g})."
        )
    return said


def overview(found: Facts) -> Table:
    """A row for each figure, and a column for each set of states."""
    everywhere = "all states" if found.method == COMPUTED else "all (sampled)"
    sets = {"starts": found.starts, "visited": found.visited, everywhere: found.all_states}
    columns = {name: _cells(found, figures) for name, figures in sets.items() if figures}
    return Table.of(
        [
            {"mean over": row} | {name: cells[row] for name, cells in columns.items()}
            for row, cell in columns["starts"].items()
            if cell
        ]
    )


def by_distance(found: Facts) -> Table | None:
    """With neighbours joined, so that it fits on a screen. None where nothing is a win."""
    rows = [row for row in found.by_distance if row.distance is not None]
    size = -(-len(rows) // _MOST_BANDS) or 1
    bands = [rows[first : first + size] for first in range(0, len(rows), size)]
    bands += [[row] for row in found.by_distance if row.distance is None]
    return Table.of([_band(found, band) for band in bands]) if bands else None


def losses(found: Facts) -> list[Table]:
    return [_largest(name, parts) for name, parts in found.loss.items() if parts]


def loops(found: Facts) -> Table | None:
    return Table.of([_loop(loop) for loop in found.loops[:_MOST_LOOPS]]) if found.loops else None


def _cells(found: Facts, figures: Figures) -> dict[str, str]:
    named = value_names(found) | _ERRORS
    return {name: number(getattr(figures, field)) for field, name in named.items()} | {
        f"expects above {best_play(found)}": percent(figures.above_optimal),
        "best key first": percent(figures.best_first),
    }


def _band(found: Facts, band: list[AtDistance]) -> dict[str, str]:
    shares = [row.share for row in band]

    def mean(field: str) -> float | None:
        values = [getattr(row, field) for row in band]
        return None if None in values else float(np.average(values, weights=shares))

    span = _place(band[0].distance) + (f" to {band[-1].distance}" if len(band) > 1 else "")
    return {
        "distance": span,
        "share": percent(sum(shares)),
        **{name: number(mean(field)) for field, name in value_names(found).items()},
        "best key first": percent(mean("best_first")),
    }


def _largest(name: str, parts: list[Part]) -> Table:
    """The rest are summed, so the rows still add up to the gap."""
    ranked, total = sorted(parts, key=lambda part: -abs(part.loss)), sum(p.loss for p in parts)
    count = _MOST_PARTS + (len(parts) == _MOST_PARTS + 1)
    rows = {_place(part.at): part.loss for part in ranked[:count]}
    if rest := ranked[count:]:
        rows[f"the other {len(rest):,}"] = sum(part.loss for part in rest)
    has_shares = 0 < total < math.inf
    return Table.of(
        [
            {name: at, "loss": number(loss), "share": f"{loss / total:z.1%}" if has_shares else ""}
            for at, loss in (rows | {"in all": total}).items()
        ]
    )


def _loop(loop: Loop) -> dict[str, str]:
    more = f" ... ({loop.length:,} moves)" if loop.length > _MOST_KEYS else ""
    return {
        "starts caught": percent(loop.share),
        "keys repeated": " ".join(loop.keys[:_MOST_KEYS]) + more,
        "from the state": _state(loop.states[0]),
    }


def _state(state: Any) -> str:
    return state if isinstance(state, str) else json.dumps(state)


def _place(at: int | None) -> str:
    return NO_WIN if at is None else str(at)
