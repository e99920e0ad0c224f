"""Learning curves, drawn against perfect play."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter, PercentFormatter

from cylinder_agents.evaluation.diagnosis.plots import TEXT, blank
from cylinder_agents.evaluation.statistics import Interval
from cylinder_agents.learning.run import Metrics
from cylinder_envs.render import colours

_COLOURS = (colours.BLUE, colours.ORANGE, colours.PURPLE, colours.SKY, colours.VERMILION)
_DASHES = ("-", "--", "-.", ":")


class Level(NamedTuple):
    """Another player's mean moves, which lie across the curves as a line."""

    moves: float
    interval: Interval | None = None


Runs = Mapping[str, Sequence[Metrics]]
Marks = Mapping[str, Level]


def learning_curves(runs: Runs, marks: Marks, title: str = "") -> Figure:
    """Mean moves and win rate for each run. The first of `marks` is the one to beat."""
    figure = Figure(figsize=(9, 3.6), dpi=110, layout="constrained", facecolor=colours.PAPER)
    moves, wins = figure.subplots(1, 2, width_ratios=(3, 2))
    plot_moves(moves, runs, marks)
    _plot(wins, runs, "win_rate")
    wins.set(ylabel="episodes won", ylim=(-0.03, 1.03))
    wins.yaxis.set_major_formatter(PercentFormatter(1))
    lines = moves.get_lines()
    figure.legend(
        handles=lines, loc="outside lower center", ncols=min(len(lines), 6), frameon=False
    )
    if title:
        figure.suptitle(title, parse_math=False)
    return figure


def curve_card(runs: Runs, marks: Marks) -> Figure:
    """Mean moves alone, in a size that a phone can show."""
    figure, axes = blank("", "", height=3.4)
    plot_moves(axes, runs, marks)
    axes.set_facecolor("none")
    axes.tick_params(which="both", colors=colours.MUTED)
    set_legend(figure, {line: str(line.get_label()) for line in axes.lines}, columns=3)
    return figure


def plot_moves(axes: Axes, runs: Runs, marks: Marks) -> None:
    _plot(axes, runs, "mean_moves")
    for number, (name, level) in enumerate(marks.items()):
        colour, dashes = (colours.MUTED, _DASHES[-number]) if number else (colours.GREEN, "-")
        label = f"{name}: {'≈' * bool(level.interval)}{level.moves:.2f}"
        axes.axhline(level.moves, color=colour, linestyle=dashes, label=label)
        if level.interval:
            axes.axhspan(*level.interval, color=colour, alpha=0.15, linewidth=0)
    axes.set(ylabel="mean moves (fewer is better)")
    log_axis(axes, "y")


def log_axis(axes: Axes, along: Literal["x", "y"]) -> None:
    """Make an axis logarithmic, with as many plain numbers on it as suit what is drawn."""
    axes.set(**{f"{along}scale": "log"})
    axis = axes.xaxis if along == "x" else axes.yaxis
    low, high = axes.get_xlim() if along == "x" else axes.get_ylim()
    is_narrow = high < 6 * low
    axis.set_major_locator(
        MaxNLocator(5, steps=[1, 2, 5]) if is_narrow else LogLocator(subs=(1, 2, 5))
    )
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def set_legend(figure: Figure, keys: Mapping[Line2D, str], columns: int) -> None:
    """Under the chart. The names stay plain text."""
    legend = figure.legend(
        [*keys],
        [*keys.values()],
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        columnspacing=1,
        fontsize=7.5,
    )
    for text in legend.get_texts():
        text.set(**TEXT | {"fontsize": 7.5})


def _plot(axes: Axes, runs: Runs, metric: str) -> None:
    for number, (label, rows) in enumerate(runs.items()):
        round_, place = divmod(number, len(_COLOURS))
        style = "." + _DASHES[round_ % len(_DASHES)]
        values = [getattr(row, metric) for row in rows]
        axes.plot([row.steps for row in rows], values, style, color=_COLOURS[place], label=label)
        ends = map(attrgetter("steps", f"{metric}_low", f"{metric}_high"), rows)
        if bands := [each for each in ends if None not in each]:
            axes.fill_between(*np.array(bands).T, color=_COLOURS[place], alpha=0.15, linewidth=0)
    axes.set(xlabel="training steps", facecolor=colours.PAPER)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color=colours.PANEL)
