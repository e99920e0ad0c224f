"""The ladder's variants and their options."""

from typing import Any, ClassVar

from cylinder_envs.core.game import Game
from cylinder_envs.core.grid import Grid
from cylinder_envs.core.rules import Numbering, Rules
from cylinder_envs.ladder import numbering, observations
from cylinder_envs.ladder.calculator import display
from cylinder_envs.ladder.grid import GRID
from cylinder_envs.ladder.rules import (
    MAX_SPEED_SUM,
    TIERS,
    Event,
    Setup,
    State,
    move,
    screen,
    useful,
)
from cylinder_envs.ladder.starts import PUBLISHED_START, read_start
from cylinder_envs.render.view import View
from cylinder_envs.support.errors import CylinderError, flag, quoted, whole_number

DEFAULT_SPEED_SUM = 8


class Ladder(Game[State, Setup, State]):
    """The calculator's puzzle from any start on tier 1."""

    keys = ("0", "1", "2", "3", "4")
    events = Event
    aids = ("forecast",)
    start_options = ("start", "any_tier")
    region_field = "tier"
    # A fall takes back just what its tiers paid, so no loop gains and no climb is a risk.
    shaped_rewards: ClassVar = {
        Event.WON: 1.0,
        Event.CLIMBED: 0.1,
        Event.FELL_ONE: -0.1,
        Event.FELL_TWO: -0.2,
        Event.FELL_THREE: -0.3,
    }
    rules = Rules(numbering.state_at, move, screen, useful)

    def __init__(
        self,
        *,
        observation: str = "features",
        reward: str = "moves",
        speed_sum: int | None = None,
        start: Any = None,
        any_tier: bool = False,
        forecast: bool = False,
    ) -> None:
        super().__init__(observation, reward)
        what = "speed_sum"
        if speed_sum is None and start is not None:
            what, speed_sum = "The sum of the start's speeds", sum(read_start(start).speeds)
        speed_sum = DEFAULT_SPEED_SUM if speed_sum is None else speed_sum
        self.setup = Setup(whole_number(what, speed_sum, 1, MAX_SPEED_SUM))
        if flag("forecast", forecast) and observation != "features":
            raise CylinderError(f"forecast changes observation='features', not {observation!r}.")
        self.observer = observations.observer(observation, self.setup, forecast)
        tier_size = numbering.tier_size(self.setup)
        self.numbering = Numbering(TIERS * tier_size, numbering.number_of)
        self.starts = range(TIERS * tier_size if flag("any_tier", any_tier) else tier_size)
        self.options |= {
            "speed_sum": self.setup.speed_sum,
            "any_tier": any_tier,
            "forecast": forecast,
        }

        if start is not None:
            state = self.read_start(start)
            number = numbering.number_of(self.setup, state)
            self.starts = range(number, number + 1)
            self.options["start"] = self.write_start(state)

    def read_start(self, start: Any, luck: int = 0) -> State:
        state = read_start(start)
        if sum(state.speeds) != self.setup.speed_sum:
            raise CylinderError(
                f"The speeds of the start {quoted(start)} add up to {sum(state.speeds)}, but this "
                f"env has speed_sum={self.setup.speed_sum}. The two must agree, from 1 to "
                f"{MAX_SPEED_SUM}."
            )
        return state

    def write_start(self, state: State) -> Any:
        fits_display = state.tier == 1 and max(state.speeds) <= 9
        return display(state) if fits_display else super().write_start(state)

    def state_grid(self) -> Grid:
        return GRID

    def view(self) -> View:
        from cylinder_envs.ladder.view import LadderView

        return LadderView()


class ClassicLadder(Ladder):
    """The calculator's puzzle from its published start, 2222.2222."""

    def __init__(self, *, start: Any = PUBLISHED_START, **options: Any) -> None:
        super().__init__(start=start, **options)
