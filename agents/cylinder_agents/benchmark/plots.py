"""Charts of ratios: the agents on one env, and each agent along a dial. Both mark a row alike."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cylinder_agents.benchmark.curves import log_axis, set_legend
from cylinder_agents.benchmark.dials import Dial, are_numbers
from cylinder_agents.benchmark.job import PLAYS
from cylinder_agents.benchmark.summary import Row
from cylinder_agents.evaluation.diagnosis.plots import blank
from cylinder_envs.render import colours

MOST_RANKED = 50

_COLOURS = (colours.BLUE, colours.VERMILION, colours.INK, colours.PURPLE, colours.ORANGE)
_MARKERS = "osD^"
_DASHES = {"greedy": "-", "sampled": "--", "search": ":"}
_MOST_TICKS = 8

_OVER_SEEDS, _SEED, _SAMPLING = "95% over seeds", "one seed", "95% sampling error"
_LOOKS: dict[str, dict[str, Any]] = {
    _OVER_SEEDS: {"linewidth": 6, "alpha": 0.25, "solid_capstyle": "butt"},
    _SEED: {"linestyle": "", "marker": ".", "markersize": 5, "markeredgewidth": 0},
    _SAMPLING: {"linewidth": 0.8, "markersize": 9, "markeredgewidth": 0.8},
}

Along = Literal["x", "y"]


def ranking_chart(named: Sequence[tuple[Row, str]]) -> Figure:
    """The rows of one env from the top down, as far as MOST_RANKED, each with any style of play."""
    rows = [row for row, _ in named[:MOST_RANKED]]
    names = [_short(row.agent, 20) + (play and f"\n{play}") for row, play in named[:MOST_RANKED]]
    label = "ratio to a bound" if rows[0].is_bound else "ratio to perfect play"
    figure, axes = blank(f"{label} (lower is better)", "", height=1.1 + 0.32 * len(rows))
    axes.axvline(1, color=colours.GREEN, linewidth=1)
    for place, row in enumerate(rows):
        _mark(axes, "x", place, row, colours.BLUE, "o")
    axes.set_yticks(range(len(rows)), names, parse_math=False, color=colours.INK)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    _finish(figure, axes, "x", {})
    return figure


def dial_chart(dial: Dial) -> Figure:
    legend_lines = (len(dial.lines) + 1) // 2
    figure, axes = blank(dial.option, "ratio (lower is better)", height=3 + 0.3 * legend_lines)
    places = dial.values if are_numbers(dial.values) else range(len(dial.values))
    axes.axhline(1, color=colours.GREEN, linewidth=1)
    agents, keys = list(dict.fromkeys(agent for agent, _ in dial.lines)), {}
    for (agent, play), rows in dial.lines.items():
        number = agents.index(agent)
        colour, marker = _COLOURS[number % len(_COLOURS)], _MARKERS[number % len(_MARKERS)]
        line: dict[str, Any] = {"color": colour, "linestyle": _DASHES[play], "linewidth": 1.3}
        axes.plot(places, [row.ratio if row else np.nan for row in rows], **line)
        for place, row in zip(places, rows, strict=True):
            if row:
                _mark(axes, "y", place, row, colour, marker)
        key = Line2D([], [], marker=marker, markersize=4.5, **line)
        keys[key] = f"{_short(agent, 24)}\n{PLAYS[play]}"
    _label_values(axes, places, dial)
    _finish(figure, axes, "y", keys)
    return figure


def _short(text: str, width: int) -> str:
    """The table beside the chart has it in full."""
    return text if len(text) <= width else f"{text[: width - 1]}…"


def _mark(axes: Axes, along: Along, place: float, row: Row, colour: str, marker: str) -> None:
    """Its mean, which is hollow if it is an estimate, with its seeds and both its intervals."""

    def plot(ratios: Sequence[float], **look: Any) -> None:
        across = [place] * len(ratios)
        axes.plot(*((ratios, across) if along == "x" else (across, ratios)), color=colour, **look)

    for name, ratios in (
        (_OVER_SEEDS, row.seeds_interval),
        (_SEED, row.ratios if len(row.ratios) > 1 else None),
        (_SAMPLING, row.ratio_sampling_interval),
    ):
        if ratios:
            plot(ratios, label=name, **_look(name, along))
    face = colour if row.exact else colours.WHITE
    plot([row.ratio], marker=marker, markersize=4.5, markerfacecolor=face)


def _look(name: str, along: Along) -> dict[str, Any]:
    caps = {"marker": "|" if along == "x" else "_"} if name == _SAMPLING else {}
    return _LOOKS[name] | caps


def _finish(figure: Figure, axes: Axes, along: Along, keys: dict[Line2D, str]) -> None:
    """The ratio's axis, and a legend that explains each kind of mark in the chart."""
    log_axis(axes, along)
    axes.grid(color=colours.PANEL)
    drawn = {line.get_label() for line in axes.lines}
    for name in _LOOKS:
        if name in drawn:
            keys[Line2D([], [], color=colours.MUTED, **_look(name, "x"))] = name
    if keys:
        set_legend(figure, keys, columns=2 if along == "y" else 3)


def _label_values(axes: Axes, places: Sequence[float], dial: Dial) -> None:
    if len(places) > _MOST_TICKS and are_numbers(dial.values):
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
        return
    every = -(-len(places) // _MOST_TICKS)
    labels = [_short(label, 14) for label in dial.labels]
    slant = {"rotation": 30, "ha": "right"} if max(map(len, labels)) > 5 else {}
    axes.set_xticks(places[::every], labels[::every], minor=False, parse_math=False, **slant)
