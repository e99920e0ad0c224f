"""A diagnosis in parts, by distance and by region, with the sampling error of each."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from cylinder_agents.core.task import Array, Task
from cylinder_agents.evaluation.diagnosis.estimates import Estimates
from cylinder_agents.evaluation.diagnosis.facts import (
    OTHERS,
    RETURNS,
    SHARES,
    AtDistance,
    Part,
    band_name,
    bands_of,
    largest,
)
from cylinder_agents.evaluation.diagnosis.means import Extremes, Sample, mean, share
from cylinder_agents.evaluation.diagnosis.values import NO_WIN, Losses, Values
from cylinder_agents.evaluation.statistics import Interval
from cylinder_envs.compiled.threads import blocks
from cylinder_envs.core.state import columns_of

_TABULATED = ("estimate", "true_value", "policy_value", "optimal_value", "best_first")

Side = Losses | Estimates
Intervals = Iterator[tuple[str, Interval]]


def by_distance(sides: list[Side]) -> list[AtDistance]:
    """At the distances that the first side has states at."""
    table: dict[int, dict[str, Any]] = {}
    for side in sides:
        weights, distances = side.values.widest, side.values.distances
        counted = np.flatnonzero(weights > 0)
        for distance in np.unique(distances[counted]).tolist():
            rows = counted[distances[counted] == distance]
            if side is sides[0] or distance in table:
                row = table.setdefault(distance, {})
                row["share" if side is sides[0] else "critic_share"] = float(weights[rows].sum())
                row |= {
                    name: mean(each, weights[rows]).value for name, each in side.at(rows).items()
                }
    return [AtDistance(distance=None if at == NO_WIN else at, **row) for at, row in table.items()]


def distance_intervals(side: Side, table: list[AtDistance]) -> Intervals:
    """For each row of `by_distance`, and for each band of them."""
    values, rows = side.values, np.flatnonzero(side.values.widest > 0)
    episodes = values.sampled_episodes(rows, values.widest_name)
    if episodes is None or not table:
        return
    sample = Sample(episodes, values.widest[rows], values.knowledge_of(rows))
    known, lucky = side.at(rows), side.at(rows, with_luck=True)
    for bands, has_shares in (([[row] for row in table], False), (bands_of(table), True)):
        labels = np.full(len(rows), len(bands))
        for label, band in enumerate(bands):
            distances = [NO_WIN if row.distance is None else row.distance for row in band]
            labels[np.isin(values.distances[rows], distances)] = label
        for name in filter(known.__contains__, _TABULATED):
            if name not in SHARES:
                found = sample.of_means(labels, known[name], lucky[name], extremes(side, name))
            elif has_shares:
                each = (labels == label for label in range(labels.max() + 1))
                found = [share(known[name][these], episodes[these]) for these in each]
            else:
                continue
            yield from zip((f"{band_name(band)}/{name}" for band in bands), found, strict=False)


def loss_in_parts(losses: Losses) -> dict[str, list[Part]]:
    return {name: _parts(labels, losses.by_row, name) for name, labels in _regions(losses.values)}


def loss_intervals(losses: Losses, loss: dict[str, list[Part]]) -> Intervals:
    """For each part, and for the sum of those that a table does not list."""
    values, played = losses.values, losses.values.followed.played
    if not (values.is_sampled and played and values.play.episodes is not None):
        return
    occupancy, lucky = losses.costs()
    rows = np.flatnonzero(occupancy > 0)
    sample = Sample(values.play.episodes[rows], occupancy[rows], values.knowledge_of(rows))
    most = float(np.ptp(values.bounds))
    bounds = Extremes(-most, most) if values.may_gain else Extremes(0, most, (0, math.inf))
    figures = losses.by_row[rows] / occupancy[rows], lucky[rows], len(played.starts), bounds
    for name, regions in _regions(values):
        places, labels = np.unique(regions[rows], return_inverse=True)
        listed = [NO_WIN if part.at is None else part.at for part in largest(loss[name])]
        found = dict(zip(places.tolist(), sample.of_sums(labels, *figures), strict=True))
        for part in loss[name]:
            yield f"loss/{name}/{part.at}", found[NO_WIN if part.at is None else part.at]
        if len(loss[name]) > len(listed):
            is_listed = np.isin(regions[rows], listed).astype(int)
            yield f"loss/{name}/{OTHERS}", sample.of_sums(is_listed, *figures)[0]


def extremes(side: Side, name: str) -> Extremes | None:
    """Those that returns can reach. For a value of the state, the furthest that were seen."""
    if name in RETURNS:
        return Extremes(*side.values.bounds, side.values.possible)
    if name not in ("estimate", "optimal_value"):
        return None
    seen = side.own if isinstance(side, Estimates) else side.values.optimal
    return Extremes(float(seen.min()), float(seen.max()))


def by_state(values: Values, figure: Callable[[Array], Array]) -> Array:
    """For each row, a whole number from the fields of its state."""
    problem = values.play.problem
    states, found = problem.states(values.play.rows), np.zeros(len(values.play.rows), np.int32)
    for block in blocks(len(states)):
        found[block] = figure(problem.space.fields_of(states[block]))
    return found


def _regions(values: Values) -> Iterator[tuple[str, Array]]:
    """Each way to divide the rows: its name, and the part that each row is in."""
    task = values.task
    if values.play.problem.mdp.endings_are_wins:
        yield "distance", values.distances
    if not isinstance(task, Task):
        yield "state", values.play.problem.states(values.play.rows)
    elif column := columns_of(task.world.blank_state()).get(task.game.region_field):
        yield task.game.region_field, by_state(values, lambda fields: fields[:, column.start])


def _parts(labels: Array, loss: Array, name: str) -> list[Part]:
    rows = np.flatnonzero(loss)
    places, which = np.unique(labels[rows], return_inverse=True)
    sums = np.bincount(which, loss[rows]).tolist()
    return [
        Part(None if (name, at) == ("distance", NO_WIN) else at, total)
        for at, total in zip(places.tolist(), sums, strict=True)
        if abs(total) > 1e-13  # less is rounding, where play is perfect
    ]
