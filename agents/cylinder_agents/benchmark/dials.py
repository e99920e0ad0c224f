"""Gathers the rows of the envs that one dial makes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from cylinder_agents.benchmark.job import Job
from cylinder_agents.benchmark.suite import value_text
from cylinder_agents.benchmark.summary import Row


class Dial(NamedTuple):
    env: str
    option: str
    values: list[Any]
    """Numbers in rising order, and other values in the suite's."""
    lines: dict[tuple[str, str], list[Row | None]]
    """By agent and style of play: a row for each value, or None where there is no score."""

    @property
    def labels(self) -> list[str]:
        """Each value as text, with a star if the ratios at it are to a bound."""
        columns = zip(*self.lines.values(), strict=True)
        return [
            value_text(value) + "*" * any(row.is_bound for row in rows if row)
            for value, rows in zip(self.values, columns, strict=True)
        ]


def dials(rows: Sequence[Row], jobs: Sequence[Job]) -> list[Dial]:
    """The jobs give the values, so that one at which they all failed leaves a gap."""
    envs: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
    for job in jobs:
        if job.dial:
            envs[job.dial_env, job.dial][job.env_name] = job.dial_value
    return [
        _dial(env, option, values, scored)
        for (env, option), values in envs.items()
        if (scored := [row for row in rows if row.dial_env == env])
    ]


def _dial(env: str, option: str, values: dict[str, Any], rows: list[Row]) -> Dial:
    """`values` has the dial's value on each of its envs."""
    names = sorted(values, key=values.__getitem__) if are_numbers([*values.values()]) else values
    scored: dict[tuple[str, str], dict[str, Row]] = defaultdict(dict)
    for row in rows:
        scored[row.agent, row.play][row.env] = row
    lines = {line: [by_env.get(name) for name in names] for line, by_env in scored.items()}
    return Dial(env, option, [values[name] for name in names], lines)


def are_numbers(values: list[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)
