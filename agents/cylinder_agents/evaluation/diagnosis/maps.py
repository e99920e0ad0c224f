"""A diagnosis's maps, drawn on a game's grid. A place where no state counts is grey."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Colormap, LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cylinder_agents.core.task import Array
from cylinder_agents.evaluation.diagnosis.facts import Pictured
from cylinder_agents.evaluation.diagnosis.plots import TEXT, WIDTH, blank
from cylinder_envs.core.grid import Axis, Grid
from cylinder_envs.render import colours

# Light enough throughout for black walls and marks, which no page's theme changes.
_ramp, _MARK, _LEAST = LinearSegmentedColormap.from_list, "black", "#F7F7F7"
_VALUES = _ramp("values", [_LEAST, colours.SKY, colours.BLUE])
_LOSSES = _ramp("losses", [_LEAST, colours.PALE_ORANGE, colours.VERMILION])
_SIGNED = _ramp(
    "signed", [colours.BLUE, colours.SKY, _LEAST, colours.PALE_ORANGE, colours.VERMILION]
)
_BLANK = "#DEDEDE"

_WAYS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}
_ARROW: dict[str, Any] = {
    "scale": 1,
    "width": 0.04,
    "headwidth": 4.5,
    "headlength": 4.5,
    "headaxislength": 4,
}
_MOST_TICKS = 12


def value_map(grid: Grid, values: Array, label: str, beside: list[Array]) -> Figure:
    """On one scale with the maps `beside` it."""
    finite = _finite(np.array(beside))
    return _map(grid, values, label, _VALUES, Normalize(finite.min(), finite.max()))[0]


def error_map(grid: Grid, errors: Array, label: str) -> Figure:
    reach = np.abs(_finite(errors)).max() or 1
    return _map(grid, errors, label, _SIGNED, Normalize(-reach, reach))[0]


def loss_map(grid: Grid, losses: Array, label: str, listed: list[int]) -> Figure:
    """Where chance or what is hidden plays a part, a place may show a gain.

    The places that are `listed` show their numbers, and the starts have a dot.
    """
    finite = _finite(losses)
    if finite.min() < -1e-9:
        figure = error_map(grid, losses, label)
    else:
        figure = _map(grid, losses, label, _LOSSES, Normalize(0, finite.max() or 1))[0]
    axes, width = figure.axes[0], grid.shape[1]
    for place in listed:
        if np.isfinite(losses.flat[place]):
            _write(axes, *divmod(place, width), str(place))
    rows, columns = np.divmod(np.array(grid.starts, int), width)
    axes.scatter(columns - 0.3, rows + 0.3, 3, _MARK, lw=0)
    return figure


def policy_map(grid: Grid, pictured: Pictured) -> Figure:
    policy, shades = pictured.maps["policy"], pictured.maps["best_first"]
    figure, axes, bar = _map(grid, shades, "best key first", _LOSSES.reversed(), Normalize(0, 1))
    bar.formatter = PercentFormatter(1)
    if has_arrows(pictured):
        for action, way in pictured.arrows.items():
            rows, columns = np.nonzero(policy[action] > 0.02)
            shares = policy[action, rows, columns]
            across, down = np.outer(_WAYS[way], 0.64 * np.sqrt(shares))
            # A sure move crosses the middle of its place, and rival moves fan out from there.
            x, y = columns - across * shares**2 / 2, rows - down * shares**2 / 2
            axes.quiver(x, y, across, down, color=_MARK, angles="xy", units="xy", **_ARROW)
    else:
        for row, column in np.argwhere(~np.isnan(policy[0])).tolist():
            _write(axes, row, column, pictured.keys[policy[:, row, column].argmax()])
    return figure


def has_arrows(pictured: Pictured) -> bool:
    return len(pictured.arrows) == len(pictured.keys)


def _map(
    grid: Grid, values: Array, label: str, ramp: Colormap, scale: Normalize
) -> tuple[Figure, Axes, Colorbar]:
    height, width = grid.shape
    is_wide = width > 1.5 * height
    inches = 1.35 + (WIDTH - 0.5) * height / width if is_wide else 3.1
    figure, axes = blank(grid.columns.name, grid.rows.name, inches)
    edges = np.arange(width + 1) - 0.5, np.arange(height + 1) - 0.5
    mesh = axes.pcolormesh(
        *edges, values, cmap=ramp.with_extremes(bad=_BLANK), norm=scale, edgecolors="face", lw=0.2
    )
    for row, column in np.argwhere(np.isinf(values)).tolist():
        _write(axes, row, column, "∞" if values[row, column] > 0 else "\N{MINUS SIGN}∞")
    walls = np.reshape(grid.walls, (-1, 2, 2)).tolist()
    axes.add_collection(LineCollection(walls, colors=_MARK, lw=1.3, capstyle="projecting"))
    for column in grid.exits:
        axes.text(column, -0.7, "exit", color=colours.INK, size=8, ha="center", va="bottom")
    margin = 0.65 if walls else 0.5  # a light rim shows the outer walls on a dark page
    axes.set(xlim=(-margin, width - 1 + margin), ylim=(height - 1 + margin, -margin))
    axes.set(aspect="equal", facecolor=_LEAST)
    axes.set_xticks(*_ticks(grid.columns))
    axes.set_yticks(*_ticks(grid.rows))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)

    bar = figure.colorbar(mesh, location="bottom" if is_wide else "right", aspect=28, pad=0.04)
    bar.set_label(label, **TEXT)
    bar.locator = MaxNLocator(5, steps=[1, 2, 2.5, 5, 10])
    bar.ax.tick_params(colors=colours.MUTED, labelsize=8.5)
    bar.ax.spines[:].set_visible(False)
    bar.ax.set_visible(bool(np.isfinite(values).any()))
    return figure, axes, bar


def _write(axes: Axes, row: int, column: int, text: str) -> None:
    axes.text(column, row, text, color=_MARK, size=8, ha="center", va="center", parse_math=False)


def _ticks(axis: Axis) -> tuple[range, list[str]]:
    places = range(0, len(axis.labels), -(-len(axis.labels) // _MOST_TICKS))
    return places, [str(axis.labels[place]) for place in places]


def _finite(values: Array) -> Array:
    return values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
