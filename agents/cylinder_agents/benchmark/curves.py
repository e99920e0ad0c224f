"""Learning curves, drawn against perfect play."""

import warnings
from collections.abc import Mapping, Sequence

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter, PercentFormatter

from cylinder_agents.evaluation.diagnosis.plots import TEXT, blank
from cylinder_agents.learning.run import Metrics
from cylinder_agents.support.pages import themed_pictures
from cylinder_envs.render import colours

_COLOURS = (colours.BLUE, colours.ORANGE, colours.PURPLE, colours.SKY, colours.VERMILION)
_DASHES = ("-", "--", "-.", ":")


Runs = Mapping[str, Sequence[Metrics]]


def learning_curves(runs: Runs, marks: Mapping[str, float], title: str = "") -> Figure:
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


def curve_card(runs: Runs, marks: Mapping[str, float]) -> Figure:
    """Mean moves alone, in a size that a phone can show."""
    figure, axes = blank("", "", height=3.4)
    plot_moves(axes, runs, marks)
    axes.set_facecolor("none")
    axes.tick_params(which="both", colors=colours.MUTED)
    legend = figure.legend(loc="outside lower center", ncols=3, frameon=False, columnspacing=1)
    for text in legend.get_texts():
        text.set(**TEXT | {"fontsize": 8})
    return figure


def pictures(figure: Figure) -> tuple[str, str]:
    """For a light page and a dark one. The browser sets the text, so names may be in any script."""
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        return themed_pictures(figure)


def plot_moves(axes: Axes, runs: Runs, marks: Mapping[str, float]) -> None:
    _plot(axes, runs, "mean_moves")
    for number, (label, level) in enumerate(marks.items()):
        colour, dashes = (colours.MUTED, _DASHES[-number]) if number else (colours.GREEN, "-")
        axes.axhline(level, color=colour, linestyle=dashes, label=f"{label}: {level:.2f}")
    axes.set(ylabel="mean moves (fewer is better)")
    log_axis(axes)


def log_axis(axes: Axes) -> None:
    """Make the vertical axis logarithmic, with plain numbers on it."""
    axes.set_yscale("log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5, 7)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())


def _plot(axes: Axes, runs: Runs, metric: str) -> None:
    for number, (label, rows) in enumerate(runs.items()):
        round_, place = divmod(number, len(_COLOURS))
        style = "." + _DASHES[round_ % len(_DASHES)]
        values = [getattr(row, metric) for row in rows]
        axes.plot([row.steps for row in rows], values, style, color=_COLOURS[place], label=label)
    axes.set(xlabel="training steps", facecolor=colours.PAPER)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color=colours.PANEL)
