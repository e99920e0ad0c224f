"""Learning curves, drawn against perfect play."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter, PercentFormatter

from cylinder_agents.learning.run import Metrics
from cylinder_envs.render import colours

_COLOURS = (colours.BLUE, colours.ORANGE, colours.PURPLE, colours.SKY, colours.VERMILION)
_DASHES = ("-", "--", "-.", ":")


def learning_curves(
    runs: Mapping[str, Sequence[Metrics]], marks: Mapping[str, float], title: str = ""
) -> Figure:
    """Mean moves and win rate for each run. The first of `marks` is the one to beat."""
    figure = Figure(figsize=(9, 3.6), dpi=110, layout="constrained", facecolor=colours.PAPER)
    moves, wins = figure.subplots(1, 2, width_ratios=(3, 2))
    for number, (label, rows) in enumerate(runs.items()):
        round_, place = divmod(number, len(_COLOURS))
        style = "." + _DASHES[round_ % len(_DASHES)]
        steps = [row.steps for row in rows]
        moves.plot(steps, [r.mean_moves for r in rows], style, color=_COLOURS[place], label=label)
        wins.plot(steps, [row.win_rate for row in rows], style, color=_COLOURS[place])
    for number, (label, level) in enumerate(marks.items()):
        colour, dashes = (colours.MUTED, _DASHES[-number]) if number else (colours.GREEN, "-")
        moves.axhline(level, color=colour, linestyle=dashes, label=f"{label}: {level:.2f}")

    moves.set(yscale="log", ylabel="mean moves (fewer is better)")
    moves.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5, 7)))
    moves.yaxis.set_major_formatter("{x:g}")
    moves.yaxis.set_minor_formatter(NullFormatter())
    wins.set(ylabel="episodes won", ylim=(-0.03, 1.03))
    wins.yaxis.set_major_formatter(PercentFormatter(1))
    for axes in (moves, wins):
        axes.set(xlabel="training steps", facecolor=colours.PAPER)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color=colours.PANEL)
    figure.legend(loc="outside lower center", ncols=min(len(runs) + len(marks), 6), frameon=False)
    if title:
        figure.suptitle(title, parse_math=False)
    return figure
