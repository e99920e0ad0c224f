"""A diagnosis's plots. Each fits one column of a paper, and leaves its title to the caption."""

import io
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cylinder_agents.core.task import Array
from cylinder_agents.evaluation.diagnosis.facts import Facts, band_name
from cylinder_agents.evaluation.diagnosis.wording import NO_WIN, objective, value_names
from cylinder_envs.render import colours

WIDTH = 3.9
TEXT: dict[str, Any] = {"color": colours.INK, "fontsize": 9, "parse_math": False}

_STYLES = {
    "estimate": (colours.ORANGE, "o", 1.0),
    "true_value": (colours.SKY, "^", 1.25),
    "policy_value": (colours.BLUE, "s", 1.5),
    "optimal_value": (colours.GREEN, "D", 2.4),
}
_MOST_MARKERS, _BINS = 25, 10


class _CellFigure(Figure):
    """A notebook shows a plain Figure as text until something has drawn with pyplot."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=120)
        return picture.getvalue()


def blank(across: str, up: str, height: float = 3.1) -> tuple[Figure, Axes]:
    figure = _CellFigure(figsize=(WIDTH, height), dpi=200, layout="constrained")
    axes = figure.add_subplot(facecolor="none")
    axes.set_xlabel(across, **TEXT)
    axes.set_ylabel(up, **TEXT)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(colours.MUTED)
    axes.tick_params(colors=colours.MUTED, labelsize=8.5)
    return figure, axes


def calibration(points: dict[str, Array]) -> Figure:
    """A dot for each state, and a line through the means of visited states with like estimates."""
    figure, axes = blank("estimate", "true value")
    estimates, truths = points["visited"]
    size = 6 if len(estimates) > 300 else 14
    axes.scatter(estimates, truths, size, colours.SKY, alpha=0.5, lw=0, label="visited", zorder=2)
    if "unvisited" in points:
        across, up = points["unvisited"]
        axes.scatter(across, up, size, colours.RULE, alpha=0.5, lw=0, label="not visited")
    edges = np.quantile(estimates, np.linspace(0, 1, _BINS + 1)[1:-1], method="lower")
    _, bins, counts = np.unique(
        np.searchsorted(edges, estimates), return_inverse=True, return_counts=True
    )
    across, up = (np.bincount(bins, each) / counts for each in (estimates, truths))
    _line(axes, across, up, "policy_value", "mean")
    shown = np.concatenate([estimates, truths])
    low, high = np.quantile(shown[np.isfinite(shown)], [0, 1])
    axes.plot([low, high], [low, high], "--", color=colours.MUTED, linewidth=0.8)
    _finish(figure, axes)
    return figure


def values_by_distance(found: Facts) -> Figure:
    figure, axes = blank("distance from the win, in moves", "mean value")
    rows = [row for row in found.by_distance if row.distance is not None]
    distances = np.array([row.distance for row in rows])
    names = value_names(found)
    if found.critic and objective(found.critic) != objective(found):  # two scales would not compare
        names = {field: names[field] for field in ("estimate", "true_value")}
    for field, name in names.items():
        _line(axes, distances, np.array([getattr(row, field) for row in rows], float), field, name)
    axes.set_ylim(axes.get_ylim())  # a distance with few episodes has a very wide interval
    for field in names:
        if ends := _ends(found, [f"{band_name([row])}/{field}" for row in rows]):
            axes.fill_between(distances, *ends, color=_STYLES[field][0], alpha=0.2, linewidth=0)
    _count_across(axes)
    _finish(figure, axes)
    return figure


def loss_bars(found: Facts, name: str) -> Figure:
    """An infinite part runs off the top, and states with no win stand to the left of the rest."""
    (figure, axes), parts = blank(name, "value lost"), found.loss[name]
    places = np.array([-1 if part.at is None else part.at for part in parts])
    losses = np.array([part.loss for part in parts])
    is_finite = np.isfinite(losses)
    axes.bar(places[is_finite], losses[is_finite], color=colours.VERMILION)
    if ends := _ends(found, [f"loss/{name}/{part.at}" for part in parts]):
        axes.vlines(places, *ends, color=colours.MUTED, alpha=0.45, linewidth=0.6, zorder=0.9)
    if not is_finite.all():
        top = 1.2 * np.abs(losses[is_finite]).max() if is_finite.any() else 1
        axes.bar(places[~is_finite], top, color=colours.MUTED, label="infinite: a loop")
        axes.set_ylim(top=top)
    if not is_finite.any():
        axes.set_yticks([])
    _count_across(axes)
    if any(part.at is None for part in parts):
        axes.xaxis.set_major_formatter(lambda at, _: NO_WIN if at == -1 else f"{at:g}")
    _finish(figure, axes)
    return figure


def _ends(found: Facts, parts: list[str]) -> tuple[Array, Array] | None:
    """The low and the high ends of their intervals, or None if none of them has one."""
    ends = np.array([found.part_intervals.get(part, (np.nan, np.nan)) for part in parts])
    ends[np.isinf(ends)] = np.nan
    return (ends[:, 0], ends[:, 1]) if np.isfinite(ends).any() else None


def _line(axes: Axes, across: Array, values: Array, field: str, name: str) -> None:
    (colour, marker, width), is_finite = _STYLES[field], np.isfinite(values)
    axes.plot(
        across,
        np.where(is_finite, values, np.nan),
        color=colour,
        marker=marker,
        markersize=width + (2.5 if len(values) <= _MOST_MARKERS else 0.5),
        linewidth=width,
        zorder=5 - width,  # a wider line lies lower, so lines that agree all show
        label=name if not np.isinf(values).any() else f"{name} (not drawn where infinite)",
    )


def _count_across(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(10, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def _finish(figure: Figure, axes: Axes) -> None:
    axes.grid(axis="y", color=colours.PANEL)
    axes.set_axisbelow(True)
    if labels := axes.get_legend_handles_labels()[1]:
        figure.legend(
            loc="outside upper center",
            ncols=len(labels) if len("".join(labels)) < 36 else 1,
            frameon=False,
            fontsize=8.5,
            labelcolor=colours.INK,
            handlelength=1.5,
            handletextpad=0.4,
            columnspacing=1.2,
        )
