"""Chooses and explains a diagnosis's figures, and sets them on a page with its tables."""

from collections.abc import Iterator
from dataclasses import dataclass

from matplotlib.figure import Figure

from cylinder_agents.evaluation.diagnosis import maps, plots, wording
from cylinder_agents.evaluation.diagnosis.facts import Facts, Pictured
from cylinder_agents.support.pages import fill, themed_pictures
from cylinder_envs.core.grid import Grid
from cylinder_envs.support import progress

_ESTIMATES, _LOSS, _MAPS = "estimates", "loss", "maps"


@dataclass(frozen=True)
class Exhibit:
    """A figure, with what the page says of it."""

    section: str
    name: str
    figure: Figure
    title: str
    caption: str


@progress.bar("Drawing the page")
def page(found: Facts) -> str:
    return fill(
        "diagnosis.html",
        found=found,
        wording=wording,
        exhibits=list(exhibits(found)),
        themed_pictures=themed_pictures,
    )


def exhibits(found: Facts) -> Iterator[Exhibit]:
    pictured, states = found.pictured, wording.widest(found)
    if pictured and "estimate" in pictured.points:
        yield Exhibit(
            _ESTIMATES,
            "calibration",
            plots.calibration(found, pictured.points),
            "Calibration",
            f"Each dot is a state, drawn from {states}, at the value of the agent's own play. A "
            "line joins the means of dots with like estimates. Below the dashed line, the agent "
            "expects more than it gets.",
        )
    if found.by_distance:
        yield Exhibit(
            _ESTIMATES,
            "values_by_distance",
            plots.values_by_distance(found),
            "Values by distance",
            f"The means over {states}, by the fewest moves that they are from a win.",
        )
    for name, parts in found.loss.items():
        if parts:
            yield Exhibit(
                _LOSS,
                f"loss_by_{name}",
                plots.loss_bars(name, parts),
                f"Loss by {name}",
                f"Each bar is what the moves made at that {name} cost, against "
                f"{wording.best_play(found)}. The bars add up to the whole loss.",
            )
    if pictured and pictured.grid:
        yield from _maps(found, pictured, pictured.grid)


def _maps(found: Facts, pictured: Pictured, grid: Grid) -> Iterator[Exhibit]:
    layers, names = pictured.maps, wording.value_names(found)
    captions = {
        "estimate": "What the agent expects from each place.",
        "policy_value": "What its own play is really worth from each place.",
        "optimal_value": f"What {wording.best_play(found)} is worth from each place.",
    }
    for field, name in names.items():
        figure = maps.value_map(grid, layers[field], name, [layers[other] for other in names])
        yield Exhibit(_MAPS, f"{field}_map", figure, name.capitalize(), captions[field])

    caption = (
        "The arrows show where it moves, and a longer one is taken more often."
        if maps.has_arrows(pictured)
        else "Each place shows the key that it presses most often there."
    )
    if "best_first" in layers:
        caption += " The darker the place, the less often it ranks a best key first."
    yield Exhibit(_MAPS, "policy_map", maps.policy_map(grid, pictured), "Policy", caption)
    if "error" in layers:
        yield Exhibit(
            _MAPS,
            "error_map",
            maps.error_map(grid, layers["error"], "estimate minus own play"),
            "Error",
            "It expects more than its own play is worth in orange places, and less in blue ones.",
        )
    if any(found.loss.values()):
        yield Exhibit(
            _MAPS,
            "loss_map",
            maps.loss_map(grid, layers["loss"], "value lost"),
            "Loss",
            "What the moves made in each place cost, in episodes from the starts.",
        )
