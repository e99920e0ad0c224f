"""Chooses and explains a diagnosis's figures, and sets them on a page with its tables."""

from collections.abc import Iterator
from dataclasses import dataclass

from matplotlib.figure import Figure

from cylinder_agents.evaluation.diagnosis import maps, plots, summary, wording
from cylinder_agents.evaluation.diagnosis.facts import Facts, Pictured, largest
from cylinder_agents.support.pages import fill, themed_pictures
from cylinder_envs.core.grid import Grid
from cylinder_envs.support import progress

_LOSS, _CRITIC, _DISTANCE, _MAPS = "loss", "critic", "distance", "maps"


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
        summary=summary,
        wording=wording,
        exhibits=list(exhibits(found)),
        themed_pictures=themed_pictures,
    )


def exhibits(found: Facts) -> Iterator[Exhibit]:
    pictured = found.pictured
    if pictured and pictured.points:
        yield Exhibit(
            _CRITIC,
            "calibration",
            plots.calibration(pictured.points),
            "Calibration",
            "Each dot is a state. A right critic has the visited ones on the dashed line. Below "
            "it, the agent expects more than it gets.",
        )
    if found.by_distance:
        yield Exhibit(
            _DISTANCE,
            "values_by_distance",
            plots.values_by_distance(found),
            "Values by distance",
            "The means by the fewest moves to a win."
            + " A band is a 95% interval, where two episodes or more give one."
            * any(n.startswith("distance") for n in found.part_intervals),
        )
    for name, parts in found.loss.items():
        if parts:
            yield Exhibit(
                _LOSS,
                f"loss_by_{name}",
                plots.loss_bars(found, name),
                f"Loss by {name}",
                f"Each bar is what the moves made at that {name} cost."
                + " Its line is a 95% interval." * ("gap" in found.intervals),
            )
    if pictured and pictured.grid:
        yield from _maps(found, pictured, pictured.grid)


def _maps(found: Facts, pictured: Pictured, grid: Grid) -> Iterator[Exhibit]:
    layers, best = pictured.maps, wording.best_play(found)
    if any(found.loss.values()):
        *_, regions = found.loss.values()
        listed = [part.at for part in largest(regions) if part.at is not None]
        yield Exhibit(
            _LOSS,
            "loss_map",
            maps.loss_map(grid, layers["loss"], "value lost", listed * grid.is_numbered),
            "Loss on the map",
            "What the moves made in each place cost." + " A dot marks a start." * bool(grid.starts),
        )
    caption = (
        "The arrows show where it moves, and a longer one is taken more often."
        if maps.has_arrows(pictured)
        else "Each place shows the key that it presses most often there."
    )
    caption += " The darker the place, the less often it ranks a best key first."
    yield Exhibit(_MAPS, "policy_map", maps.policy_map(grid, pictured), "Policy", caption)

    captions = {
        "policy_value": "What its own play is really worth from each place.",
        "optimal_value": f"What {best} is worth from each place.",
        "estimate": "What the agent expects from each place.",
    }
    names = {field: name for field, name in wording.value_names(found).items() if field in captions}
    is_apart = found.critic and wording.objective(found.critic) != wording.objective(found)
    for field, name in names.items():
        beside = [n for n in names if not is_apart or (n == "estimate") == (field == "estimate")]
        figure = maps.value_map(grid, layers[field], name, [layers[other] for other in beside])
        yield Exhibit(_MAPS, f"{field}_map", figure, name.capitalize(), captions[field])
    if found.critic:
        yield Exhibit(
            _MAPS,
            "error_map",
            maps.error_map(grid, layers["error"], "estimate minus true value"),
            "Error",
            "It expects too much in orange places, and too little in blue ones.",
        )
