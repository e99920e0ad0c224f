"""Sums the values along an agent's play up: over sets of states, in parts, as loops and as maps."""

from dataclasses import asdict
from typing import Any

import numpy as np

from cylinder_agents.core.task import Array, FiniteTask, Task
from cylinder_agents.evaluation.diagnosis.facts import AtDistance, Figures, Loop, Part, Pictured
from cylinder_agents.evaluation.diagnosis.policy_chain import PolicyChain
from cylinder_agents.evaluation.diagnosis.result import Diagnosis
from cylinder_agents.evaluation.diagnosis.values import Values
from cylinder_envs.compiled.threads import blocks
from cylinder_envs.core.grid import OFF_GRID, Grid
from cylinder_envs.core.state import columns_of

_LOOPS, _STATES_OF_A_LOOP = 10, 12
_POINTS = 2000
_NO_WIN = -1


def findings(
    task: FiniteTask, play: PolicyChain, values: Values, repeats: bool, /, **labels: Any
) -> Diagnosis:
    """`labels` are the fields that the play does not decide. Only play that repeats loops."""
    distances = play.problem.distances(play.rows)
    distances = np.nan_to_num(distances, posinf=_NO_WIN).astype(np.int32)
    game, has_wins = (
        task.game if isinstance(task, Task) else None,
        play.problem.mdp.endings_are_wins,
    )
    grid = game.state_grid() if game else None
    regions, places = _whereabouts(task, play, grid)
    widest = values.visited if play.all_states is None else play.all_states
    starts = _over(values, play.starts)
    stuck, loops = _loops(task, play) if repeats else (None, [])
    loss = {}
    if values.loss is not None:
        if has_wins:
            loss["distance"] = _parts(distances, values.loss, _NO_WIN)
        if regions is not None:
            loss[game.region_field if game else "state"] = _parts(regions, values.loss)
    return Diagnosis(
        env=task.env,
        options=task.options,
        changed_options=task.changed_options,
        reward=task.reward_name,
        estimate=starts.estimate,
        policy_value=starts.policy_value,
        optimal_value=starts.optimal_value,
        gap=values.gap(),
        starts=starts,
        visited=_over(values, values.visited),
        all_states=None if play.all_states is None else _over(values, play.all_states),
        by_distance=_by_distance(values, distances, widest) if has_wins else [],
        win_error=values.win_error(widest),
        fitted_gamma=values.fitted_gamma(widest),
        loss=loss,
        stuck=stuck,
        loop_count=len(loops),
        loops=[_described(task, play, *loop) for loop in loops[:_LOOPS]],
        pictured=Pictured(
            points=_points(values, distances, widest),
            grid=grid,
            maps=_maps(play, values, grid, places, widest) if grid else {},
            keys=task.keys,
            arrows=dict(game.arrows) if game else {},
        ),
        **labels,
    )


def _over(values: Values, weights: Array) -> Figures:
    rows = np.flatnonzero(weights > 0)
    return values.figures(rows, weights[rows])


def _by_distance(values: Values, distances: Array, weights: Array) -> list[AtDistance]:
    counted, table = np.flatnonzero(weights > 0), []
    for distance in np.unique(distances[counted]).tolist():
        rows = counted[distances[counted] == distance]
        figures = asdict(values.figures(rows, weights[rows]))
        at = None if distance == _NO_WIN else distance
        table.append(AtDistance(**figures, distance=at, share=float(weights[rows].sum())))
    return table


def _parts(labels: Array, loss: Array, nameless: int | None = None) -> list[Part]:
    rows = np.flatnonzero(loss)
    names, which = np.unique(labels[rows], return_inverse=True)
    sums = np.bincount(which, loss[rows]).tolist()
    return [
        Part(None if name == nameless else name, total)
        for name, total in zip(names.tolist(), sums, strict=True)
        if abs(total) > 1e-13  # less is rounding, where play is perfect
    ]


def _whereabouts(
    task: FiniteTask, play: PolicyChain, grid: Grid | None
) -> tuple[Array | None, Array]:
    """Each row's region, and its place on the grid."""
    states = play.problem.states(play.rows)
    if not isinstance(task, Task):
        return states, np.full(len(states), OFF_GRID)
    column = columns_of(task.world.blank_state()).get(task.game.region_field)
    regions, places = np.zeros(len(states), np.int32), np.full(len(states), OFF_GRID, np.int32)
    for block in blocks(len(states)):
        fields = play.problem.space.fields_of(states[block])
        regions[block] = fields[:, column.start] if column else 0
        places[block] = grid.places(fields) if grid else OFF_GRID
    return regions if column else None, places


def _loops(task: FiniteTask, play: PolicyChain) -> tuple[float, list[tuple[float, int]]]:
    """The share of the starts that end up in a loop, and each loop's share and one of its rows."""
    chain, states = play.chain, play.problem.states(play.rows)
    rows = np.flatnonzero(chain.is_trapped & ~play.is_cut_off)
    if not len(rows):
        return 0.0, []
    # A loop may be in the chain many times, once for each episode or belief that leads into it.
    steps = states[rows].astype(np.int64) * task.action_count + play.policy[rows].argmax(1)
    order = np.lexsort((steps, chain.traps[rows]))
    rows, steps = rows[order], steps[order]
    firsts = np.flatnonzero(np.diff(chain.traps[rows], prepend=-1))
    shares = np.add.reduceat(chain.arrivals(play.starts)[rows], firsts)
    ends = np.append(firsts[1:], len(rows))
    loops: dict[bytes, list[float]] = {}
    for trap in np.flatnonzero(shares > 0).tolist():
        loop = loops.setdefault(
            steps[firsts[trap] : ends[trap]].tobytes(), [0.0, int(rows[firsts[trap]])]
        )
        loop[0] += float(shares[trap])
    ranked = sorted(((share, int(row)) for share, row in loops.values()), key=lambda loop: -loop[0])
    return min(float(shares.sum()), 1.0), ranked


def _described(task: FiniteTask, play: PolicyChain, share: float, row: int) -> Loop:
    matrix, rows = play.chain.matrix, [row]
    while (following := int(matrix.indices[matrix.indptr[rows[-1]]])) != row:
        rows.append(following)
    shown = rows[:_STATES_OF_A_LOOP]
    states = map(play.problem.space.state_at, play.problem.states(play.rows[shown]).tolist())
    keys = [task.keys[action] for action in play.policy[shown].argmax(axis=1)]
    return Loop(share, len(rows), [task.write_start(state) for state in states], keys)


def _known(values: Values) -> dict[str, Array]:
    names = ("estimate", "policy_value", "optimal_value")
    return {name: found for name in names if (found := getattr(values, name)) is not None}


def _points(values: Values, distances: Array, weights: Array) -> dict[str, Array]:
    weights = np.maximum(weights, 0)
    rows = np.unique(
        np.random.default_rng(0).choice(len(weights), _POINTS, p=weights / weights.sum())
    )
    return {name: found[rows] for name, found in _known(values).items()} | {
        "distance": distances[rows]
    }


def _maps(
    play: PolicyChain, values: Values, grid: Grid, places: Array, weights: Array
) -> dict[str, Array]:
    """Means over the states in each place, but for the loss, which is their sum."""
    rows = np.flatnonzero((weights > 0) & (places != OFF_GRID))
    size, counted = int(np.prod(grid.shape)), places[rows]
    totals = np.bincount(counted, weights[rows], size)

    def mean(by_row: Array) -> Array:
        sums = np.bincount(counted, weights[rows] * by_row[rows], size)
        means: Array = np.divide(sums, totals, out=np.full(size, np.nan), where=totals > 0)
        return means.reshape(grid.shape)

    maps = {name: mean(found) for name, found in _known(values).items()}
    maps["policy"] = np.stack([mean(column) for column in play.policy.T])
    if values.estimate is not None:
        maps["error"] = mean(values.estimate - values.policy_value)
    if values.loss is not None and values.best_first is not None:
        maps["best_first"], inside = mean(values.best_first), places != OFF_GRID
        maps["loss"] = np.bincount(places[inside], values.loss[inside], size).reshape(grid.shape)
    return maps
