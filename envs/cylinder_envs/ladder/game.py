"""The ladder's variants and their options."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from cylinder_envs.core.game import Game
from cylinder_envs.core.grid import Grid
from cylinder_envs.core.narrator import Narrator
from cylinder_envs.core.rules import Numbering, Rules
from cylinder_envs.ladder import numbering, observations, words
from cylinder_envs.ladder.calculator import display
from cylinder_envs.ladder.grid import ladder_grid
from cylinder_envs.ladder.rules import (
    MAX_SPEED_SUM,
    Event,
    Setup,
    State,
    move,
    screen,
    useful,
)
from cylinder_envs.ladder.starts import read_start
from cylinder_envs.render.view import View
from cylinder_envs.support.errors import CylinderError, flag, quoted, whole_number

_PUBLISHED_DIGIT = 2  # every speed and every coordinate of the published start


class Ladder(Game[State, Setup, State]):
    """The calculator's puzzle from any start on tier 1."""

    events = Event
    draws_pixels = True
    aids = ("forecast", "max_speed")
    start_options = ("start", "any_tier")
    start_advice = "The option start chooses one."
    region_field = "tier"
    # A fall takes back just what its tiers paid, so no loop gains and no climb is a risk.
    shaped_rewards: ClassVar = {
        Event.WON: 1.0,
        Event.CLIMBED: 0.1,
        Event.FELL_ONE: -0.1,
        Event.FELL_TWO: -0.2,
        Event.FELL_THREE: -0.3,
        Event.FELL_FOUR: -0.4,
        Event.FELL_FIVE: -0.5,
    }
    rules = Rules(numbering.state_at, move, screen, useful)
    field_type = np.uint8
    usual_size = 4, 9
    """The tiers and the ring."""

    def __init__(
        self,
        *,
        observation: str = "features",
        reward: str = "moves",
        tiers: int | None = None,
        ring: int | None = None,
        speed_sum: Any = None,
        start: Any = None,
        any_tier: bool = False,
        forecast: bool = False,
        max_speed: int | None = None,
    ) -> None:
        super().__init__(observation, reward)
        self.tiers, self.ring = tiers, ring = self._read_size(tiers, ring)
        self.keys = tuple(map(str, range(tiers + 1)))
        sums = self._read_sums(speed_sum, start)
        max_speed = sums[-1] if max_speed is None else max_speed
        max_speed = whole_number("max_speed", max_speed, 1, MAX_SPEED_SUM)
        if max_speed < sums[-1]:
            raise CylinderError(
                f"A speed can reach {sums[-1]} here, but with max_speed={max_speed} observations "
                "have no room for that."
            )
        self.setup = numbering.setup_of(tiers, ring, sums, max_speed)
        if flag("forecast", forecast) and observation != "features":
            raise CylinderError(f"forecast changes observation='features', not {observation!r}.")
        self.observer = observations.observer(observation, self.setup, forecast)
        tier_size = self.setup.tier_size
        self.numbering = Numbering(tiers * tier_size, numbering.number_of)
        self.starts = range(tiers * tier_size if flag("any_tier", any_tier) else tier_size)
        self.options |= {
            "speed_sum": sums if len(sums) > 1 else sums[0],
            "any_tier": any_tier,
            "forecast": forecast,
        }
        if (tiers, ring) != self.usual_size:
            self.options |= {"tiers": tiers, "ring": ring}
        if [max_speed] != sums:
            self.options["max_speed"] = max_speed

        if start is not None:
            state = self.read_start(start)
            number = numbering.number_of(self.setup, state)
            self.starts = range(number, number + 1)
            self.options["start"] = self.write_start(state)

    def read_start(self, start: Any, random_number: int = 0) -> State:
        state = read_start(start, self.tiers, self.ring)
        if sum(state.speeds) not in list(self.setup.speed_sums):
            raise CylinderError(
                f"The speeds of the start {quoted(start)} add up to {sum(state.speeds)}, but this "
                f"env has speed_sum={self.options['speed_sum']}. The two must agree, from 1 to "
                f"{MAX_SPEED_SUM}."
            )
        return state

    def write_start(self, state: State) -> Any:
        fits_display = state.tier == 1 and max(*state.speeds, *state.coords) <= 9
        return display(state) if fits_display else super().write_start(state)

    def moves_at_least(self, numbers: NDArray[Any]) -> NDArray[Any]:
        """He gains one tier a move at most."""
        return np.asarray(self.tiers - numbers // self.setup.tier_size)

    def state_grid(self) -> Grid:
        return ladder_grid(self.tiers, self.ring)

    def narrator(self) -> Narrator:
        return words.narrator(self.tiers, self.ring)

    def view(self) -> View:
        from cylinder_envs.ladder.view import LadderView

        return LadderView(self.ring)

    def _read_size(self, tiers: int | None, ring: int | None) -> tuple[int, int]:
        usual_tiers, usual_ring = self.usual_size
        return (
            whole_number("tiers", usual_tiers if tiers is None else tiers, 2, 6),
            whole_number("ring", usual_ring if ring is None else ring, 3, 12),
        )

    def _read_sums(self, given: Any, start: Any) -> list[int]:
        what = "speed_sum"
        if given is None and start is not None:
            what = "The sum of the start's speeds"
            given = sum(read_start(start, self.tiers, self.ring).speeds)
        if given is None:
            given = _PUBLISHED_DIGIT * self.tiers
        is_listed = isinstance(given, list | tuple | range) and len(given) > 0
        sums = given if is_listed else [given]
        return sorted({whole_number(what, each, 1, MAX_SPEED_SUM) for each in sums})


class ClassicLadder(Ladder):
    """The calculator's puzzle from its published start, 2222.2222."""

    def __init__(self, *, start: Any = ..., **options: Any) -> None:
        if start is ...:
            tiers, _ = self._read_size(options.get("tiers"), None)
            start = dict.fromkeys(("speeds", "coords"), [_PUBLISHED_DIGIT] * tiers)
        super().__init__(start=start, **options)


class TinyLadder(Ladder):
    """A ladder of 2 tiers and a ring of 5, whose 250 states fit on a slide."""

    usual_size = 2, 5


class SmallLadder(Ladder):
    """A ladder of 3 tiers and a ring of 7, with 28,812 states."""

    usual_size = 3, 7


class LargeLadder(Ladder):
    """A ladder of 5 tiers and a ring of 7, with 84 million states."""

    usual_size = 5, 7
