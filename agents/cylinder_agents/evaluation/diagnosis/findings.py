"""Sums the values along an agent's play up: over sets of states, as marks and as maps."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from cylinder_agents.core.task import Array, Task
from cylinder_agents.evaluation.diagnosis.estimates import Estimates
from cylinder_agents.evaluation.diagnosis.facts import RETURNS, SHARES, Pictured, WorstCase
from cylinder_agents.evaluation.diagnosis.means import Mean, Sample, bounded_mean, fit, mean, share
from cylinder_agents.evaluation.diagnosis.parts import Side, by_state, extremes
from cylinder_agents.evaluation.diagnosis.values import Losses, Values
from cylinder_agents.evaluation.statistics import Interval, within
from cylinder_envs.core.grid import OFF_GRID, Grid

_POINTS = 2000
_SIZES = ("true_error", "bellman_error")
_ROUNDING = 1e-9

Named = Iterator[tuple[str, Mean]]


def over_sets(side: Side) -> Named:
    """Each of its figures over each set of states, named as "visited/true_error" is."""
    values = side.values
    for states, weights in values.sets.items():
        rows = np.flatnonzero(weights > 0)
        episodes = values.sampled_episodes(rows, states)
        for name, figure in side.at(rows, with_luck=episodes is not None).items():
            found = mean(figure, weights[rows])
            if episodes is not None:
                sample = Sample(episodes, weights[rows], None)
                found = Mean(found.value, _interval(side, sample, states, name, figure))
            yield f"{states}/{name}", found


def of_play(losses: Losses) -> Named:
    values, weights = losses.values, losses.values.play.starts[losses.firsts]
    span = float(np.ptp(values.bounds)) if values.is_sampled else None
    yield "gap", _cost(values, losses.gaps, weights, span)
    if losses.moves:
        own, best = losses.moves
        bounds = (1, values.move_limit) if values.is_sampled else None
        yield "optimal_moves", bounded_mean(best, weights, bounds)
        wasted = np.where(np.abs(own - best) < _ROUNDING, 0, own - best)
        most = values.move_limit - 1 if values.is_sampled else None
        yield "wasted_moves", _cost(values, wasted, weights, most)


def of_critic(estimates: Estimates) -> Named:
    """Its marks are the factors in: estimate - reward = gamma * next estimate + error * ending.

    They are fitted over the visited states by least squares or, where chance has a part, by making
    the error zero on average and uncorrelated with the estimate.
    """
    values = estimates.values
    rows = np.flatnonzero(values.visits > 0)
    weights = values.visits[rows]
    columns = {"fitted_gamma": estimates.next[rows], "win_error": estimates.endings[rows]}
    if columns := {name: column for name, column in columns.items() if column.any()}:
        target, episodes = (estimates.own - estimates.rewards)[rows], values.sampled_episodes(rows)
        known = regressors = np.column_stack([*columns.values()])
        if not values.is_certain:  # least squares on what chance brought would shrink the factors
            known = np.column_stack([estimates.own[rows], np.ones(len(rows))])[:, : len(columns)]
        yield from zip(columns, fit(regressors, known, target, weights, episodes), strict=False)

    sizes = [values.own] + ([values.optimal] if values.follower.objective.has_optimum else [])
    size = max(mean(np.abs(each[rows]), weights).value for each in sizes)
    error = mean(np.abs(estimates.own - values.own)[rows], weights).value
    is_measurable = math.isfinite(error) and size > 0
    yield "relative_error", Mean(error / size if is_measurable else math.inf if error else 0)


def worst_case(losses: Losses, command: Callable[[Any], str]) -> WorstCase | None:
    values, play = losses.values, losses.values.play
    if losses.moves:
        own, best = losses.moves
        rows, lost = losses.firsts, np.round(own - best, 9)
    else:
        rows, lost = np.arange(len(play.rows)), losses.by_row
    if not np.sum(lost) > _ROUNDING:
        return None
    state = play.problem.states(play.rows[rows[[lost.argmax()]]]).item()
    start = values.task.write_start(play.problem.space.state_at(state))
    return WorstCase(start, command(start))


def pictured(losses: Losses, estimates: Estimates | None) -> Pictured:
    task = losses.values.task
    game = task.game if isinstance(task, Task) else None
    grid = game.state_grid() if game else None
    return Pictured(
        points=_points(estimates) if estimates else {},
        grid=grid,
        maps=_maps(losses, estimates, grid) if grid else {},
        keys=task.keys,
        arrows=dict(game.arrows) if game else {},
    )


def _cost(values: Values, by_start: Array, weights: Array, most: float | None) -> Mean:
    """It is 0 where good and bad luck cancel, as they do for perfect play in a maze.

    A sampled episode costs at most `most`. With luck it may gain as much, though the mean cannot.
    """
    bounds = None if most is None else (-most * values.may_gain, most)
    found = bounded_mean(by_start, weights, bounds)
    found = found._replace(interval=within(found.interval, (min(found.value, 0), math.inf)))
    is_rounding = abs(found.value) < _ROUNDING * (weights @ np.abs(by_start))
    return found._replace(value=0.0) if is_rounding else found


def _interval(side: Side, sample: Sample, states: str, name: str, figure: Array) -> Interval | None:
    if name in SHARES:
        return share(figure, sample.episodes)
    low, high = side.values.bounds
    if name in RETURNS and states == "starts" and low <= figure.min() <= figure.max() <= high:
        return bounded_mean(figure, sample.weights, (low, high)).interval
    (found,) = sample.of_means(np.zeros(len(figure), int), figure, figure, extremes(side, name))
    if name in _SIZES:  # luck only adds to a size, so the truth may then be anything below it
        return 0 if side.values.has_luck else max(found[0], 0), found[1]
    return found


def _points(estimates: Estimates) -> dict[str, Array]:
    values, points = estimates.values, {}
    for states in {"visited", "unvisited"} & set(values.sets):
        weights = np.maximum(values.sets[states], 0)
        drawn = np.random.default_rng(0).choice(len(weights), _POINTS, p=weights / weights.sum())
        rows = np.unique(drawn)
        points[states] = np.stack([estimates.own[rows], values.own[rows]])
    return points


def _maps(losses: Losses, estimates: Estimates | None, grid: Grid) -> dict[str, Array]:
    """Means over the states in each place, but for the loss, which is their sum."""
    play, size = losses.values, int(np.prod(grid.shape))
    places = {play: by_state(play, grid.places)}

    def mapped(values: Values, by_row: Array) -> Array:
        if values not in places:
            places[values] = by_state(values, grid.places)
        rows = np.flatnonzero((values.widest > 0) & (places[values] != OFF_GRID))
        counted, weights = places[values][rows], values.widest[rows]
        totals, sums = (np.bincount(counted, weights * each, size) for each in (1, by_row[rows]))
        means: Array = np.divide(sums, totals, out=np.full(size, np.nan), where=totals > 0)
        return means.reshape(grid.shape)

    inside = places[play] != OFF_GRID
    maps = {
        "policy_value": mapped(play, play.own),
        "optimal_value": mapped(play, play.optimal),
        "policy": np.stack([mapped(play, column) for column in play.play.policy.T]),
        "best_first": mapped(play, losses.best_first),
        "loss": np.bincount(places[play][inside], losses.by_row[inside], size).reshape(grid.shape),
    }
    if estimates:
        maps["estimate"] = mapped(estimates.values, estimates.own)
        maps["error"] = mapped(estimates.values, estimates.own - estimates.values.own)
    return maps
