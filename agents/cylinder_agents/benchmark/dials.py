"""Charts of the ratio against a dial, each with the table of its figures."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cylinder_agents.benchmark.curves import log_axis
from cylinder_agents.benchmark.job import Job
from cylinder_agents.benchmark.suite import value_text
from cylinder_agents.benchmark.summary import PLAYS, Row
from cylinder_agents.evaluation.diagnosis.plots import TEXT, blank
from cylinder_envs.render import colours

_COLOURS = (colours.BLUE, colours.VERMILION, colours.INK, colours.PURPLE, colours.ORANGE)
_MARKERS = "osD^"
_DASHES = {"greedy": "-", "sampled": "--", "search": ":"}
_MOST_TICKS = 8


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
    names = sorted(values, key=values.__getitem__) if _are_numbers([*values.values()]) else values
    scored: dict[tuple[str, str], dict[str, Row]] = defaultdict(dict)
    for row in rows:
        scored[row.agent, row.play][row.env] = row
    lines = {line: [by_env.get(name) for name in names] for line, by_env in scored.items()}
    return Dial(env, option, [values[name] for name in names], lines)


def dial_chart(dial: Dial) -> Figure:
    legend_lines = (len(dial.lines) + 1) // 2
    figure, axes = blank(dial.option, "ratio (lower is better)", height=2.8 + 0.3 * legend_lines)
    places = dial.values if _are_numbers(dial.values) else range(len(dial.values))
    axes.axhline(1, color=colours.GREEN, linewidth=1)
    agents = list(dict.fromkeys(agent for agent, _ in dial.lines))
    handles = [
        _plot(axes, places, rows, agents.index(agent), _DASHES[play])
        for (agent, play), rows in dial.lines.items()
    ]
    log_axis(axes)
    # A few seeds' interval may reach 0, which a logarithmic axis cannot show.
    lowest = min(row.ratio for rows in dial.lines.values() for row in rows if row)
    _, top = axes.set_ylim(0.97 * min(lowest, 1), max(axes.get_ylim()[1], 1.1))
    if top < 3:  # the logarithmic ticks would be 1 and 2 at most
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5]))
    _label_values(axes, places, dial)
    axes.grid(color=colours.PANEL)
    names = [f"{_short(agent, 24)}\n{PLAYS[play]}" for agent, play in dial.lines]
    legend = figure.legend(handles, names, loc="outside lower center", ncols=2, frameon=False)
    for text in legend.get_texts():
        text.set(**TEXT | {"fontsize": 7.5})
    return figure


def _plot(
    axes: Axes, places: Sequence[float], rows: list[Row | None], number: int, dashes: str
) -> Line2D:
    """One line, with a gap where there is no score. Returns its key for the legend."""
    colour, marker = _COLOURS[number % len(_COLOURS)], _MARKERS[number % len(_MARKERS)]
    look: dict[str, Any] = {"color": colour, "marker": marker, "markersize": 4.5}
    ratios = [row.ratio if row else np.nan for row in rows]
    (line,) = axes.plot(places, ratios, linestyle=dashes, linewidth=1.3, **look)
    for place, row in zip(places, rows, strict=True):
        if row and row.interval:
            axes.vlines(place, *row.interval, color=colour, linewidth=4, alpha=0.3)
        if row and not row.exact:
            axes.plot(place, row.ratio, markerfacecolor=colours.WHITE, **look)
    return line


def _label_values(axes: Axes, places: Sequence[float], dial: Dial) -> None:
    if len(places) > _MOST_TICKS and _are_numbers(dial.values):
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
        return
    every = -(-len(places) // _MOST_TICKS)
    labels = [_short(label, 14) for label in dial.labels]
    slant = {"rotation": 30, "ha": "right"} if max(map(len, labels)) > 5 else {}
    axes.set_xticks(places[::every], labels[::every], minor=False, parse_math=False, **slant)


def _short(text: str, width: int) -> str:
    """The table beside the chart has it in full."""
    return text if len(text) <= width else f"{text[: width - 1]}…"


def _are_numbers(values: list[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)
