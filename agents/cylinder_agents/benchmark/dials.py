"""Lays a sweep's rows out as charts of the ratio against a dial. The page draws them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from cylinder_agents.benchmark.job import Job
from cylinder_agents.benchmark.scale import RatioScale, along
from cylinder_agents.benchmark.suite import value_text
from cylinder_agents.benchmark.summary import Row

# In percent of the axis, so that labels stay apart on a phone.
_ROOM_FOR_A_LETTER = 2.8
_LONGEST_LABEL = 12


class Setting(NamedTuple):
    """One value of the dial."""

    text: str
    percent: float
    label: str
    """What the axis has room to say."""
    is_bound: bool


class Series(NamedTuple):
    agent: str
    play: str
    agent_number: int
    play_number: int
    """Among this agent's styles of play."""
    rows: list[Row | None]
    """One for each setting, or None where it was not scored."""


class DialChart(NamedTuple):
    env: str
    dial: str
    settings: list[Setting]
    series: list[Series]
    scale: RatioScale


def dial_charts(rows: Sequence[Row], jobs: Sequence[Job]) -> list[DialChart]:
    """The jobs give the settings, so that one at which they all failed leaves a gap."""
    values: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
    for job in jobs:
        if job.dial:
            values[job.dial_env, job.dial][job.env_name] = job.dial_value
    return [
        _chart(env, dial, by_name, scored)
        for (env, dial), by_name in values.items()
        if (scored := [row for row in rows if row.dial_env == env])
    ]


def _chart(env: str, dial: str, values: dict[str, Any], rows: list[Row]) -> DialChart:
    percents = _percents(values)
    bounded = {row.env for row in rows if row.reference == "omniscient"}
    texts = [value_text(values[name]) for name in percents]
    labels = _labels(texts, [*percents.values()])
    settings = [
        Setting(text, percents[name], label, name in bounded)
        for name, text, label in zip(percents, texts, labels, strict=True)
    ]
    scored: dict[str, dict[str, dict[str, Row]]] = defaultdict(lambda: defaultdict(dict))
    for row in rows:
        scored[row.agent][row.play][row.env] = row
    series = [
        Series(agent, play, agent_number, play_number, [*map(by_env.get, percents)])
        for agent_number, (agent, plays) in enumerate(scored.items())
        for play_number, (play, by_env) in enumerate(plays.items())
    ]
    tops = [row.ratio_interval[1] for row in rows if row.ratio_interval]
    scale = RatioScale.spanning([*tops, *(row.ratio for row in rows)])
    return DialChart(env, dial, settings, series, scale)


def _percents(values: dict[str, Any]) -> dict[str, float]:
    """From left to right. Numbers lie to scale, and other values evenly in the order given."""
    are_numbers = all(type(value) in (int, float) for value in values.values())
    places = values if are_numbers else {name: place for place, name in enumerate(values)}
    low, span = min(places.values()), max(places.values()) - min(places.values())
    ordered = sorted(places, key=places.__getitem__)
    return {name: along((places[name] - low) / span if span else 0.5) for name in ordered}


def _labels(texts: list[str], percents: list[float]) -> list[str]:
    """A label that would run into the one before it is left out. The table has them all."""
    labels, free_from = [], float("-inf")
    for text, percent in zip(texts, percents, strict=True):
        label = text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"
        half = _ROOM_FOR_A_LETTER * (len(label) + 1) / 2
        fits = percent - half >= free_from
        labels.append(label if fits else "")
        free_from = percent + half if fits else free_from
    return labels
